//! The threads that dispatch, deliver and run jobs.

mod balance;
mod gauges;
mod health;
mod maintenance;
mod monitor;
mod own_lease;
mod plan;
mod supervisor;
mod threads;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, Bool, Interval, Text};
pub use health::Health;
use parking_lot::Mutex;
pub use plan::{Plan, Settings};

use self::monitor::Monitor;
use self::threads::Threads;
use crate::deliver::{Feed, Lane};
use crate::dispatch::Dispatcher;
use crate::error::{Error, Result};
use crate::jobs::JobLane;
use crate::runtime::{Inbox, Purpose, Runtime, TICK};
use crate::signal::Signal;
use crate::store::WithRows;

/// How long the worker's own threads get to store their work once handlers have had their time.
const LAST_WRITES: Duration = Duration::from_secs(2);

/// A running worker. Dropping it shuts it down.
#[must_use = "dropping a worker shuts it down"]
pub struct Worker {
    parts: Arc<Parts>,
    working: Arc<Threads>,
    /// Outlives the others, since their leases need its heartbeats.
    monitoring: Arc<Threads>,
    stop_supervisor: Signal,
    supervisor: Option<JoinHandle<()>>,
}

/// What the worker's threads share.
struct Parts {
    plan: Arc<Plan>,
    runtime: Arc<Runtime>,
    feed: Feed,
    lanes: Vec<Lane>,
    job_lanes: Vec<JobLane>,
    dispatcher: Inbox,
    scheduler: Inbox,
    maintenance: Signal,
    inspector: Signal,
    own_lease: own_lease::OwnLease,
    monitor: monitor::Control,
}

impl Parts {
    fn new(plan: Arc<Plan>) -> Self {
        let Plan { services, settings, .. } = &*plan;
        let runtime = Arc::new(Runtime::new(
            &services.store,
            services.clock.clone(),
            settings.lease,
            settings.poll_interval,
        ));
        let inboxes = Vec::from_iter(plan.subscribers.iter().map(|_| Arc::<Inbox>::default()));
        let readers = inboxes.iter().map(|inbox| inbox.signal.clone()).collect();
        let feed = Feed::new(runtime.store.clone(), plan.resources.clone(), readers);
        let lanes = plan.subscribers.iter().cloned().zip(inboxes).map(|(subscriber, inbox)| Lane {
            subscriber,
            runtime: runtime.clone(),
            services: services.clone(),
            feed: feed.clone(),
            inbox,
        });
        let job_lanes =
            plan.handlers.iter().map(|handler| JobLane::new(handler.clone(), services.clone()));
        let (lanes, job_lanes) = (lanes.collect(), job_lanes.collect());
        let (dispatcher, scheduler, maintenance, inspector, own_lease, monitor) =
            Default::default();
        Self {
            plan,
            runtime,
            feed,
            lanes,
            job_lanes,
            dispatcher,
            scheduler,
            maintenance,
            inspector,
            own_lease,
            monitor,
        }
    }

    fn dispatch(&self, runtime: &Arc<Runtime>) {
        let on_append = &|segments, epoch| self.feed.publish(segments, epoch);
        let (inbox, committed) = (&self.dispatcher, &self.plan.committed);
        Dispatcher { runtime, inbox, committed, on_append }.run();
    }

    fn run_jobs(&self, runtime: &Arc<Runtime>, lane: &JobLane) {
        while !runtime.is_stopping() {
            match self.own_lease.get() {
                Some(lease) => lane.serve(runtime, &lease),
                None => drop(lane.inbox.signal.wait(TICK)),
            }
        }
    }

    fn tick_schedules(&self, runtime: &Arc<Runtime>) {
        let Self { plan, scheduler, .. } = self;
        while !runtime.is_stopping() {
            if scheduler.take_jobs_due() {
                match plan
                    .schedules
                    .iter()
                    .try_for_each(|it| it.tick(&runtime.store, &runtime.clock))
                {
                    Ok(()) => runtime.recovered("schedules"),
                    Err(error) => runtime.setback("schedules", &error),
                }
            }
            scheduler.signal.wait(TICK);
        }
    }

    /// What is wrong, as the part and the reason.
    fn problems(&self) -> Vec<(String, String)> {
        let mut problems = self.runtime.problems();
        if self.runtime.watchdog.lender.places() == 0 {
            let reason = "all of its connections are silent or held by hung handlers: restart the \
                          process, and set `tcp_user_timeout` in the database's URL";
            problems.push(("the pool".into(), reason.into()));
        }
        problems
    }

    fn wake_all(&self) {
        let lanes = self.lanes.iter().map(|lane| &*lane.inbox);
        let inboxes = lanes.chain(self.job_lanes.iter().map(|lane| &*lane.inbox));
        inboxes.chain([&self.dispatcher, &self.scheduler]).for_each(|inbox| inbox.signal.raise());
        self.maintenance.raise();
        self.plan.committed.raise();
    }
}

impl Worker {
    pub(crate) fn start(plan: Arc<Plan>) -> Result<Self> {
        let store = &plan.services.store;
        if store.pool().max_size() < 2 {
            return Err(Error::Invalid(
                "a worker needs a pool of at least 2 connections, as it keeps one for its heartbeats: \
                 raise the pool's `max_size`"
                    .into(),
            ));
        }
        let parts = Arc::new(Parts::new(plan.clone()));
        parts.own_lease.ensure(&parts, &parts.runtime)?;
        // After the lease that vouches for them, or another build would put its own rules back.
        for schedule in &plan.schedules {
            schedule.register(store, &plan.services.clock, true)?;
        }
        let heartbeats = Mutex::new(Some(store.pool().get()?));

        let (working, monitoring, stop_supervisor) = Default::default();
        let mut worker =
            Self { parts: parts.clone(), working, monitoring, stop_supervisor, supervisor: None };
        let Self { working, monitoring, stop_supervisor, .. } = &worker;
        monitoring.spawn(monitor::PART, &parts, move |parts, runtime| {
            let first = heartbeats.lock().take();
            Monitor::new(parts, runtime).run(first);
        })?;
        monitoring.spawn(supervisor::INSPECTING, &parts, supervisor::inspect)?;
        working.spawn(&Purpose::Dispatch.to_string(), &parts, Parts::dispatch)?;
        working.spawn(maintenance::PART, &parts, maintenance::run)?;
        if !parts.plan.schedules.is_empty() {
            working.spawn("schedules", &parts, Parts::tick_schedules)?;
        }
        for (place, lane) in parts.lanes.iter().enumerate() {
            working.spawn(&lane.part(), &parts, move |parts, runtime| {
                parts.lanes[place].on_thread(runtime).run();
            })?;
        }
        for (place, lane) in parts.job_lanes.iter().enumerate() {
            working.spawn(&lane.part(), &parts, move |parts, runtime| {
                parts.run_jobs(runtime, &parts.job_lanes[place]);
            })?;
        }
        let (groups, stop) = ([working.clone(), monitoring.clone()], stop_supervisor.clone());
        let supervise = move || supervisor::run(&parts, [&groups[0], &groups[1]], &stop);
        worker.supervisor = Some(threads::start(supervisor::PART, supervise)?);
        Ok(worker)
    }

    /// Whether the worker is making progress. It answers from memory, so a probe may ask as often as it likes.
    pub fn health(&self) -> Health {
        let mut problems = health::describe(self.parts.problems());
        if !self.parts.own_lease.get().is_some_and(|lease| lease.is_valid()) {
            problems.push("heartbeats are not reaching the database".into());
        }
        Health::new(problems)
    }

    /// Starts nothing more, waits for running handlers up to the grace period, stores what is done,
    /// and hands the rest to other workers.
    pub fn shutdown(self) {
        drop(self);
    }

    /// Whether everything that is committed and due has been done.
    #[doc(hidden)]
    pub fn is_idle(&self) -> Result<bool> {
        let Parts { runtime, plan, .. } = &*self.parts;
        let query = (runtime.store.sql(include_str!("idle.sql")))
            .bind::<Array<Text>, _>(plan.subscription_names())
            .bind::<Array<Text>, _>(plan.job_kinds())
            .bind::<Array<Text>, _>(plan.schedule_names())
            .bind::<Array<Text>, _>(plan.schedule_rules())
            .bind::<Interval, _>(runtime.clock.offset());
        runtime.store.run(|conn| query.rows::<Bool>().get_result(conn))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let parts = &self.parts;
        let deadline = Instant::now() + parts.plan.settings.shutdown_grace;
        parts.runtime.stop_by(deadline);
        parts.wake_all();
        if !self.working.join(deadline + LAST_WRITES) {
            tracing::warn!("stopping while a handler still runs: its work will be done again");
        }
        parts.monitor.stop(&parts.plan.services.enqueued);
        parts.inspector.raise();
        self.monitoring.join(Instant::now() + LAST_WRITES);
        self.stop_supervisor.raise();
        self.supervisor.take().map(JoinHandle::join);
        parts.runtime.watchdog.lender.return_all();
        if !parts.plan.services.db.drain(deadline.saturating_duration_since(Instant::now())) {
            tracing::warn!("stopping while non-blocking listeners still run");
        }
    }
}

impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Worker")
            .field("name", &self.parts.runtime.leases.holder)
            .finish_non_exhaustive()
    }
}
