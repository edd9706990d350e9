//! The one thread that polls for the others and keeps their leases, on a connection of its own.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Interval, Text};

use super::balance::{self, Advice, Cluster};
use super::{Parts, health, maintenance};
use crate::error::Result;
use crate::runtime::{Pace, Runtime};
use crate::signal::Signal;
use crate::store::{Epoch, PooledConnection, WithRows};

pub const PART: &str = "polling";
/// How often to look at who else is working.
const SURVEY: Duration = Duration::from_millis(500);
/// How long a subscription that was handed over is left for the other worker to take.
const ABSTAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Control(AtomicBool);

impl Control {
    pub fn stop(&self, wake: &Signal) {
        self.0.store(true, SeqCst);
        wake.raise();
    }

    pub fn is_stopped(&self) -> bool {
        self.0.load(SeqCst)
    }
}

/// The row of `poll.sql`.
#[derive(Queryable)]
struct Polled {
    incarnation: i64,
    epoch: i64,
    head: i64,
    revisions: Vec<i64>,
    due: Vec<bool>,
    tick: bool,
    dispatching: bool,
    leased: Vec<String>,
}

pub struct Monitor<'a> {
    parts: &'a Parts,
    runtime: &'a Runtime,
    pace: Pace,
    heartbeat_at: Instant,
    survey_at: Instant,
    /// For each subscription, when this worker may take it again.
    abstain_until: Vec<Instant>,
}

impl<'a> Monitor<'a> {
    pub fn new(parts: &'a Parts, runtime: &'a Runtime) -> Self {
        let (now, pace) = (Instant::now(), Pace::new(parts.runtime.poll_interval));
        Self {
            parts,
            runtime,
            pace,
            heartbeat_at: now,
            survey_at: now,
            abstain_until: vec![now; parts.lanes.len()],
        }
    }

    pub fn run(mut self, mut kept: Option<PooledConnection>) {
        let (runtime, Parts { plan, monitor, own_lease, .. }) = (self.runtime, self.parts);
        while !monitor.is_stopped() && !runtime.is_abandoned() {
            match self.step_on(kept.take()) {
                Ok(conn) => {
                    // When all of the pool's other connections are stuck, the threads share this one.
                    kept = Some(conn).filter(|_| runtime.watchdog.lender.places() > 1);
                    runtime.recovered(PART);
                }
                Err(error) => runtime.setback(PART, &error),
            }
            let until_heartbeat = self.heartbeat_at.saturating_duration_since(Instant::now());
            if plan.services.enqueued.wait(self.pace.interval().min(until_heartbeat)) {
                self.pace.saw_activity();
            }
        }
        drop(kept);
        if let Some(lease) = own_lease.get().filter(|_| !runtime.is_abandoned()) {
            runtime.leases.release(&lease);
        }
    }

    fn step_on(&mut self, kept: Option<PooledConnection>) -> Result<PooledConnection> {
        let store = &self.runtime.store;
        let mut conn = kept.map_or_else(|| store.connection(), Ok)?;
        if let Err(error) = self.step(&mut conn) {
            store.return_if_writable(conn);
            return Err(error);
        }
        Ok(conn)
    }

    fn step(&mut self, conn: &mut PgConnection) -> Result<()> {
        let Runtime { store, watchdog, leases, .. } = self.runtime;
        if self.heartbeat_at <= Instant::now() {
            self.heartbeat(conn)?;
            self.heartbeat_at = Instant::now() + leases.duration / 5;
        }
        if watchdog.wants_inspection(watchdog.interval()) {
            watchdog.inspect(store, conn)?;
        }
        if self.survey_at <= Instant::now() && !self.parts.lanes.is_empty() {
            self.survey(conn)?;
            self.survey_at = Instant::now() + SURVEY;
        }
        self.poll(conn)
    }

    fn heartbeat(&self, conn: &mut PgConnection) -> Result<()> {
        let Parts { job_lanes, own_lease, .. } = self.parts;
        // `status` finds drift by itself.
        let mut problems = self.parts.problems();
        problems.retain(|(part, _)| part != maintenance::CHECKING_TRIGGERS);
        self.runtime.leases.renew(conn, &health::describe(problems))?;
        let Some(lease) = own_lease.get() else { return Ok(()) };
        for lane in job_lanes.iter().filter(|lane| self.runtime.is_stalled(&lane.part())) {
            // What stalls the lane may fail this too, and the other parts still need their poll.
            if let Err(error) = lane.give_back_idle(self.runtime, conn, &lease) {
                tracing::warn!(part = lane.part(), %error, "cannot leave jobs to other workers");
            }
        }
        Ok(())
    }

    fn survey(&mut self, conn: &mut PgConnection) -> Result<()> {
        let (runtime, lanes) = (self.runtime, &self.parts.lanes);
        if runtime.is_shutting_down() {
            return balance::withdraw(&runtime.store, conn, &runtime.leases.holder);
        }
        let mut cluster = Cluster::load(&runtime.store, conn)?;
        for (lane, abstain_until) in lanes.iter().zip(&mut self.abstain_until) {
            if cluster.advise(&runtime.leases.holder, &lane.subscriber.name) == Advice::Leave {
                *abstain_until = Instant::now() + ABSTAIN;
                lane.inbox.tell_hand_over();
            }
        }
        Ok(())
    }

    fn poll(&mut self, conn: &mut PgConnection) -> Result<()> {
        let Parts { plan, feed, lanes, job_lanes, dispatcher, scheduler, .. } = self.parts;
        let runtime = self.runtime;
        let inboxes =
            lanes.iter().map(|lane| &lane.inbox).chain(job_lanes.iter().map(|lane| &lane.inbox));
        let (kinds, inboxes): (Vec<_>, Vec<_>) = (plan.job_kinds().into_iter().zip(inboxes))
            .filter(|(_, inbox)| !inbox.is_backlogged())
            .unzip();
        let query = (runtime.store.sql(include_str!("poll.sql")))
            .bind::<Array<Text>, _>(plan.subscription_names())
            .bind::<Array<Text>, _>(kinds)
            .bind::<Array<Text>, _>(plan.schedule_names())
            .bind::<Array<Text>, _>(plan.schedule_rules())
            .bind::<Interval, _>(runtime.clock.offset())
            .rows::<(BigInt, BigInt, BigInt, Array<BigInt>, Array<Bool>, Bool, Bool, Array<Text>)>(
            );
        let asked_at = Instant::now();
        let Polled { incarnation, epoch, head, revisions, due, tick, dispatching, leased } =
            runtime.store.run_on(conn, |conn| query.get_result(conn))?;
        let leased: HashSet<String> = leased.into_iter().collect();

        runtime.saw_epoch(Epoch { incarnation, number: epoch }, asked_at);
        // When this worker dispatches, its subscriptions hear of the log without a poll.
        let mut active = feed.saw_head(head);
        if !dispatching {
            dispatcher.tell_lease_free();
        }
        if tick {
            active |= scheduler.tell_jobs_due();
        }
        for ((lane, revision), abstain_until) in
            lanes.iter().zip(revisions).zip(&self.abstain_until)
        {
            lane.inbox.tell_revision(revision);
            if !leased.contains(&lane.subscriber.name) && *abstain_until <= Instant::now() {
                lane.inbox.tell_lease_free();
            }
        }
        for (inbox, _) in inboxes.iter().zip(due).filter(|(_, due)| *due) {
            active |= inbox.tell_jobs_due();
        }
        if active {
            self.pace.saw_activity();
        }
        Ok(())
    }
}
