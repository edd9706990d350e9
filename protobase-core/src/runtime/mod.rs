//! What all of a worker's threads share: leases, time, threads for handlers, and the order to stop.

mod clock;
mod crew;
mod failure;
mod inbox;
mod lease;
mod pace;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use clock::Clock;
pub use crew::{Crew, Work};
pub use failure::{Disposition, Failure, Outcome, attempt};
pub use inbox::Inbox;
pub use lease::{Lease, Leases, Offer, Purpose};
pub use pace::Pace;
use parking_lot::Mutex;

use crate::error::Error;
use crate::store::{Epoch, Store};

/// How long a thread waits for a signal before it looks at its timers.
pub const TICK: Duration = Duration::from_millis(100);

pub struct Runtime {
    pub store: Store,
    pub leases: Leases,
    pub clock: Clock,
    pub poll_interval: Duration,
    /// The epoch that the last poll found, and when that poll began.
    polled: Mutex<Option<(Epoch, Instant)>>,
    stop_by: OnceLock<Instant>,
    problems: Mutex<BTreeMap<String, String>>,
}

impl Runtime {
    pub fn new(store: Store, clock: Clock, lease: Duration, poll_interval: Duration) -> Self {
        Self {
            leases: Leases::new(store.clone(), lease),
            store,
            clock,
            poll_interval,
            polled: Mutex::default(),
            stop_by: OnceLock::new(),
            problems: Mutex::default(),
        }
    }

    /// Whether a poll has found another epoch since this one was read. Epochs have no order, as a
    /// failover can take one back.
    pub fn has_ended(&self, epoch: Epoch, read_at: Instant) -> bool {
        self.polled.lock().is_some_and(|(found, asked_at)| found != epoch && asked_at > read_at)
    }

    pub fn saw_epoch(&self, epoch: Epoch, asked_at: Instant) {
        *self.polled.lock() = Some((epoch, asked_at));
    }

    pub fn stop_by(&self, deadline: Instant) {
        self.stop_by.get_or_init(|| deadline);
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_by.get().is_some()
    }

    /// Whether running handlers have had their time to finish.
    pub fn is_out_of_time(&self) -> bool {
        self.stop_by.get().is_some_and(|deadline| Instant::now() >= *deadline)
    }

    /// Until the worker stops: takes the lease when it is free, works under it, and releases it.
    pub fn whenever_leased(&self, purpose: Purpose<'_>, inbox: &Inbox, work: impl Fn(&Arc<Lease>)) {
        let name = &purpose.to_string();
        while !self.is_stopping() {
            if !inbox.take_lease_free() {
                inbox.signal.wait(TICK);
                continue;
            }
            match self.leases.acquire(purpose, &[]) {
                Ok(Some(lease)) => {
                    work(&lease);
                    self.leases.release(&lease);
                    inbox.take_lease_free();
                }
                Ok(None) => {}
                Err(error) => self.setback(name, &error),
            }
            // If the database is the trouble, the poll reports it.
            self.recovered(name);
        }
    }

    /// Notes that a part of the worker failed, and waits before that part tries again.
    pub fn setback(&self, part: &str, error: &Error) {
        if is_stale(error) {
            tracing::debug!(part, %error, "starting over");
        } else {
            self.report(part, error.to_string());
        }
        std::thread::sleep(TICK.mul_f64(1.0 + fastrand::f64()));
    }

    /// Logs a problem once, and keeps it for the health check until [`Runtime::recovered`].
    pub fn report(&self, part: &str, problem: String) {
        let mut problems = self.problems.lock();
        if problems.get(part) != Some(&problem) {
            tracing::error!(part, ?problem, "the worker has a problem");
            problems.insert(part.into(), problem);
        }
    }

    pub fn recovered(&self, part: &str) {
        if self.problems.lock().remove(part).is_some() {
            tracing::info!(part, "the worker recovered");
        }
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().iter().map(|(part, problem)| format!("{part}: {problem}")).collect()
    }
}

/// Whether a fence refused the statement, which is routine.
fn is_stale(error: &Error) -> bool {
    use diesel::result::Error::DatabaseError;
    matches!(error, Error::Database(DatabaseError(_, info)) if info.constraint_name() == Some("protobase_stale"))
}
