//! Delivering inside the transaction that acknowledges, one change at a time.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Text};

use super::breaker::Breaker;
use super::deferred::{Deferred, Why};
use super::delivery::Delivery;
use super::lane::{End, Lane};
use super::progress::{CAREFUL_STEP, Progress};
use super::subscriber::CallInTransaction;
use crate::error::{BoxError, Result};
use crate::jobs::{Claimed, Claimer, Context};
use crate::runtime::{Lease, Outcome, TICK, attempt};

pub struct Serial<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    claimer: Claimer<'a>,
    call: &'a CallInTransaction,
    /// Records that may have a job.
    held: HashSet<u64>,
    breaker: Breaker,
    next_call: Instant,
}

impl<'a> Serial<'a> {
    pub fn new(
        lane: &'a Lane,
        lease: &'a Lease,
        claimer: Claimer<'a>,
        call: &'a CallInTransaction,
    ) -> Self {
        let (held, breaker) = Default::default();
        Self { lane, lease, claimer, call, held, breaker, next_call: Instant::now() }
    }

    pub fn session(&mut self, mut progress: Progress<'_>) -> Result<End> {
        self.end_stale_transaction()?;
        self.claimer.give_back_all()?;
        progress.isolate_culprit()?;
        self.held = progress.held(None)?;
        let mut queue = VecDeque::new();
        loop {
            if let Some(end) = self.lane.end(&progress, self.lease) {
                return Ok(end);
            }
            let mut worked = false;
            if self.may_call(&progress) {
                for job in self.claimer.claim(1, 1)? {
                    self.retry(&mut progress, &job)?;
                    worked = true;
                }
            }
            if queue.is_empty() && !progress.paused {
                let before = progress.position;
                queue.extend(progress.read(CAREFUL_STEP)?);
                worked |= progress.position > before;
            }
            if queue.is_empty() && progress.wants_checkpoint(progress.position) {
                progress.acknowledge(progress.position, &[])?;
            } else if !queue.is_empty() && self.may_call(&progress) && self.breaker.allows_fresh() {
                self.deliver_next(&mut progress, &mut queue)?;
                worked = true;
            }
            if !worked {
                let paced = self.next_call.checked_duration_since(Instant::now());
                self.lane.inbox.signal.wait(paced.map_or(TICK, |wait| wait.min(TICK)));
            }
        }
    }

    fn may_call(&self, progress: &Progress<'_>) -> bool {
        !progress.paused && self.lease.is_valid() && self.next_call <= Instant::now()
    }

    /// The cursor counts changes, so the events of one commit together.
    fn deliver_next(
        &mut self,
        progress: &mut Progress<'_>,
        queue: &mut VecDeque<Delivery>,
    ) -> Result<()> {
        let (sequence, record) = (queue[0].sequence(), queue[0].record());
        let change: Vec<_> =
            queue.drain(..queue.partition_point(|it| it.sequence() == sequence)).collect();
        let done = queue.front().map_or(progress.position, |next| next.sequence() - 1);
        let mut deferred = Vec::from_iter(
            change.into_iter().map(|delivery| Deferred { delivery, why: Why::Untried }),
        );
        if self.held.contains(&record) {
            return progress.acknowledge(done, &deferred).map(drop);
        }
        let mut reached = 0;
        let outcome = self.transaction(|conn| {
            for (place, Deferred { delivery, .. }) in deferred.iter().enumerate() {
                reached = place;
                self.call(conn, delivery, 1)?;
            }
            progress.acknowledge_on(conn, done, &[])?;
            Ok(())
        })?;
        self.called(&outcome, deferred.len());
        let Err(failure) = outcome else {
            progress.acknowledged(done);
            return Ok(());
        };
        self.breaker.failed(&failure, &deferred[reached].delivery, Instant::now());
        self.held.extend(self.lane.subscriber.ordered.then_some(record));
        deferred[reached].why = Why::Failed(failure.clone());
        // If the commit went through after all, the cursor has moved and this is refused.
        progress.acknowledge(done, &deferred)?;
        progress.note(&failure, progress.edition.epoch)
    }

    fn retry(&mut self, progress: &mut Progress<'_>, job: &Claimed) -> Result<()> {
        let delivery = Delivery::from_payload(&job.payload, &progress.edition);
        let outcome = self.transaction(|conn| {
            self.call(conn, delivery.as_ref().map_err(Clone::clone)?, job.attempts)?;
            match self.claimer.settle_on(conn, &[job.finished(Ok(()))])? {
                0 => Err("another worker has the job".into()),
                _ => Ok(()),
            }
        })?;
        self.called(&outcome, 1);
        if let Err(failure) = outcome {
            self.claimer.settle(&mut vec![job.finished(Err(failure.clone()))])?;
            return progress.note(&failure, progress.edition.epoch);
        }
        self.claimer.settled(&[job.finished(Ok(()))]);
        if let Ok(record) = delivery.map(|delivery| delivery.record())
            && job.grouped
            && progress.held(Some(&[record]))?.is_empty()
        {
            self.held.remove(&record);
        }
        Ok(())
    }

    fn call(
        &self,
        conn: &mut PgConnection,
        delivery: &Delivery,
        attempts: i32,
    ) -> Result<(), BoxError> {
        let Lane { subscriber, services, runtime, .. } = self.lane;
        let mut events = Vec::new();
        delivery.resolve(&subscriber.selection, &mut events)?;
        events.iter().try_for_each(|event| {
            let _span = self.lane.span(event, attempts).entered();
            (self.call)(event, conn, &Context::new(services, runtime, attempts))
        })
    }

    fn called(&mut self, outcome: &Outcome, events: usize) {
        let events = u32::try_from(events).unwrap_or(u32::MAX);
        self.next_call = Instant::now() + self.lane.subscriber.spacing * events;
        if outcome.is_ok() {
            self.breaker.succeeded();
        }
        self.lane.count(if outcome.is_ok() { events.into() } else { 0 }, outcome.is_err().into());
    }

    /// Whatever goes wrong once there is a connection counts against the event: its handler may
    /// have broken a deferred constraint, or run into a timeout that ends the session.
    fn transaction(
        &self,
        work: impl FnOnce(&mut PgConnection) -> Result<(), BoxError>,
    ) -> Result<Outcome> {
        let store = &self.lane.runtime.store;
        let tag = (store
            .sql("select set_config('application_name', 'protobase ' || md5($1), true)"))
        .bind::<Text, _>(self.lane.subscriber.purpose().to_string());
        let mut conn = store.connection()?;
        // After a panic the transaction is still open, so the pool closes the connection.
        Ok(attempt(move || {
            conn.build_transaction().read_committed().run(|conn| {
                tag.execute(conn)?;
                work(conn)
            })
        }))
    }

    /// A frozen holder's transaction can never commit, but its locks would stop this one's handler.
    fn end_stale_transaction(&self) -> Result<()> {
        let store = &self.lane.runtime.store;
        let query = (store.sql(include_str!("end_stale_transaction.sql")))
            .bind::<Text, _>(self.lane.subscriber.purpose().to_string())
            .bind::<BigInt, _>(self.lease.token);
        store.run(|conn| query.execute(conn)).map(drop)
    }
}
