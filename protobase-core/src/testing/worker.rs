use std::time::{Duration, Instant};

use super::database::or_fail;
use crate::app::{Builder, Protobase};
use crate::db::Db;
use crate::worker::Worker;

const PATIENCE: Duration = Duration::from_secs(60);

/// An application and its worker, which a test can wait for and whose clock it can move.
///
/// Dropping it shuts the worker down, so declare it after its database.
#[derive(Debug)]
pub struct TestWorker {
    worker: Worker,
    app: Protobase,
}

impl TestWorker {
    /// Builds the application and starts its worker.
    #[track_caller]
    pub fn start(builder: Builder) -> Self {
        Self::of(&or_fail(builder.build(), "build the application"))
    }

    /// Starts the worker of an application that is built already.
    #[track_caller]
    pub fn of(app: &Protobase) -> Self {
        Self { worker: or_fail(app.start(), "start the worker"), app: app.clone() }
    }

    /// The application.
    pub fn app(&self) -> &Protobase {
        &self.app
    }

    /// A connection to write through.
    #[track_caller]
    pub fn db(&self) -> Db {
        or_fail(self.app.db(), "get a connection")
    }

    /// Waits until all that is committed and due has been done, and all that this causes in turn:
    /// dispatch, deliveries, jobs, schedules and non-blocking listeners.
    ///
    /// Retries that are not due yet, dead letters and paused subscriptions are not waited for.
    ///
    /// # Panics
    /// When work is still left after a minute.
    #[track_caller]
    pub fn run_until_idle(&self) {
        let deadline = Instant::now() + PATIENCE;
        let quiet = || self.app.drain_listeners(Duration::ZERO);
        let idle = || or_fail(self.worker.is_idle(), "ask whether the worker is idle");
        // Listeners and handlers can each make work for the other, so both are asked twice.
        while !(quiet() && idle() && quiet() && idle()) {
            if Instant::now() > deadline {
                let (health, status) = (self.worker.health(), self.app.operator().status());
                panic!("the worker is still busy after {PATIENCE:?}\n{health:?}\n{status:#?}");
            }
            self.app.plan.committed.raise();
            self.app.plan.services.enqueued.raise();
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Finishes the work at hand, moves the clock forward, and runs what has become due.
    ///
    /// The clock governs retries, delayed jobs, schedules and retention. It jumps: a job that fails
    /// again is next due after the new time, and a schedule runs one of the ticks it passed.
    /// The times of changes are the database's, and do not move.
    #[track_caller]
    pub fn advance(&self, by: Duration) {
        self.run_until_idle();
        self.app.plan.services.clock.advance(by);
        self.run_until_idle();
    }
}
