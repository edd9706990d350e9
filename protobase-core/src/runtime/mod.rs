//! What all of a worker's threads share: leases, time, threads for handlers, the watch on their
//! progress, and the order to stop.

mod checkout;
mod clock;
mod crew;
mod failure;
mod helper;
mod inbox;
mod lease;
mod pace;
mod problems;
mod turn;
mod watchdog;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use clock::Clock;
pub use crew::{Crew, MOST_ABANDONED, Work};
pub use failure::{Disposition, Failure, Outcome, attempt};
pub use helper::Helper;
pub use inbox::Inbox;
pub use lease::{Lease, Leases, Offer, Purpose};
pub use pace::Pace;
use parking_lot::Mutex;
pub use turn::Turn;
pub use watchdog::Watchdog;

use self::problems::Problems;
use self::watchdog::Inactivity;
use crate::error::{BoxError, Error};
use crate::store::calls::Caller;
use crate::store::{Epoch, Store};

/// How long a thread waits for a signal before it looks at its timers.
pub const TICK: Duration = Duration::from_millis(100);

/// The longest wait before a failing part tries again.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a part that has had a problem leaves a free lease to other workers.
const HEAD_START: Duration = Duration::from_millis(500);

/// Each of the worker's threads has its own, from [`Runtime::for_thread`].
pub struct Runtime {
    pub store: Store,
    pub leases: Leases,
    pub clock: Clock,
    pub poll_interval: Duration,
    pub watchdog: Arc<Watchdog>,
    shared: Arc<Shared>,
    caller: Option<Arc<Caller>>,
    /// The lease that this thread alone works under.
    lease: Mutex<Option<Arc<Lease>>>,
}

#[derive(Default)]
struct Shared {
    /// The epoch that the last poll found, and when that poll began.
    polled: Mutex<Option<(Epoch, Instant)>>,
    stop_by: OnceLock<Instant>,
    problems: Problems,
    idle_helpers: Mutex<Vec<Helper>>,
}

impl Runtime {
    pub fn new(store: &Store, clock: Clock, lease: Duration, poll_interval: Duration) -> Self {
        let (store, lender) = store.for_worker();
        let id = format!("{:08x}", fastrand::u32(..));
        Self {
            leases: Leases::new(store.clone(), &id, lease),
            watchdog: Arc::new(Watchdog::new(&id, lender, lease)),
            store,
            clock,
            poll_interval,
            shared: Arc::default(),
            caller: None,
            lease: Mutex::default(),
        }
    }

    /// For a thread that runs this part of the worker. Its calls are watched.
    pub fn for_thread(&self, part: &str) -> Self {
        let caller = self.watchdog.caller(part);
        let store = self.store.watched(&self.watchdog.calls, &caller);
        Self {
            leases: self.leases.through(store.clone()),
            store,
            clock: self.clock.clone(),
            poll_interval: self.poll_interval,
            watchdog: self.watchdog.clone(),
            shared: self.shared.clone(),
            caller: Some(caller),
            lease: Mutex::default(),
        }
    }

    pub fn is_for(&self, caller: &Arc<Caller>) -> bool {
        self.caller.as_ref().is_some_and(|own| Arc::ptr_eq(own, caller))
    }

    /// Gives up on this thread and its lease. If it ever runs again, it finds that it must stop.
    pub fn abandon(&self, why: &str) {
        let Some(caller) = self.caller.as_ref().filter(|it| !it.is_abandoned()) else { return };
        self.shared.problems.failed(&caller.part);
        let problem = format!("{why}, so its thread was replaced");
        self.shared.problems.report(&caller.part, problem, Some(self.watchdog.patience));
        self.watchdog.abandon(caller);
        self.lease.lock().iter().for_each(|lease| self.leases.give_up(lease));
    }

    /// For the supervisor: abandons this thread if it is stuck outside any call to the database.
    pub fn abandon_if_stuck(&self) {
        let Some(caller) = self.caller.as_ref().filter(|it| !it.is_abandoned()) else { return };
        let why = "it has stopped working, perhaps in the application's code";
        match self.watchdog.judge_inactivity(caller, self.poll_interval) {
            Some(Inactivity::Stuck) => self.abandon(why),
            Some(Inactivity::Late) => {
                self.shared.problems.report(&caller.part, why.into(), Some(LONGEST_PAUSE));
            }
            None => {}
        }
    }

    /// Shows the supervisor that this thread goes round its loop.
    pub fn note_activity(&self) {
        self.caller.iter().for_each(|caller| caller.note_activity());
    }

    pub fn is_abandoned(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.is_abandoned())
    }

    /// Whether a poll has found another epoch since this one was read. Epochs have no order, as a
    /// failover can take one back.
    pub fn has_ended(&self, epoch: Epoch, read_at: Instant) -> bool {
        self.shared
            .polled
            .lock()
            .is_some_and(|(found, asked_at)| found != epoch && asked_at > read_at)
    }

    pub fn saw_epoch(&self, epoch: Epoch, asked_at: Instant) {
        *self.shared.polled.lock() = Some((epoch, asked_at));
    }

    pub fn stop_by(&self, deadline: Instant) {
        self.shared.stop_by.get_or_init(|| deadline);
    }

    pub fn is_shutting_down(&self) -> bool {
        self.shared.stop_by.get().is_some()
    }

    /// Whether this thread should end. Every loop asks, so asking counts as activity.
    pub fn is_stopping(&self) -> bool {
        self.note_activity();
        self.is_shutting_down() || self.is_abandoned()
    }

    /// Whether running handlers have had their time to finish.
    pub fn is_out_of_time(&self) -> bool {
        self.shared.stop_by.get().is_some_and(|end| Instant::now() >= *end) || self.is_abandoned()
    }

    /// Until the worker stops: takes the lease when it is free, works under it, and releases it.
    pub fn whenever_leased(&self, purpose: Purpose<'_>, inbox: &Inbox, work: impl Fn(&Arc<Lease>)) {
        let (name, problems) = (&purpose.to_string(), &self.shared.problems);
        while !self.is_stopping() {
            if !inbox.take_lease_free() {
                // Another worker has it, or the poll fails and reports that itself.
                problems.rested(name);
                inbox.signal.wait(TICK);
                continue;
            }
            if problems.has(name) {
                std::thread::sleep(HEAD_START);
            }
            match self.leases.acquire(purpose, &[]) {
                Ok(Some(lease)) => {
                    *self.lease.lock() = Some(lease.clone());
                    work(&lease);
                    if !self.is_abandoned() {
                        self.leases.release(&lease);
                    }
                    self.lease.lock().take();
                    inbox.take_lease_free();
                }
                Ok(None) => {}
                Err(error) => self.setback(name, &error),
            }
        }
    }

    /// Runs a handler. See [`attempt`].
    pub fn attempt<T>(&self, code: impl FnOnce() -> Result<T, BoxError>) -> Result<T, Failure> {
        attempt(code).inspect_err(|failure| {
            if failure.read_only {
                self.watchdog.lender.suspect_pool();
            }
        })
    }

    /// Notes that a part of the worker failed, and waits before that part tries again. A part that
    /// has only failed for as long as a lease lasts leaves its lease to other workers.
    pub fn setback(&self, part: &str, error: &Error) {
        if self.is_abandoned() {
            return;
        }
        let (problems, patience) = (&self.shared.problems, self.watchdog.patience);
        let failing_for = problems.failed(part);
        let lease = self.lease.lock().clone();
        if let Some(lease) = lease.filter(|_| self.is_stalled(part)) {
            problems.report(
                part,
                format!("{error}, so it was left to other workers"),
                Some(patience * 4),
            );
            self.leases.give_up(&lease);
        } else if is_stale(error) && failing_for < patience {
            tracing::debug!(part, %error, "starting over");
        } else {
            self.report(part, error.to_string());
        }
        let pause = (failing_for / 4).clamp(TICK, LONGEST_PAUSE / 2);
        std::thread::sleep(pause.mul_f64(1.0 + fastrand::f64()));
    }

    /// Whether a part has made no progress for as long as a lease lasts, although the database was
    /// there. While it is not, no other worker could do better.
    pub fn is_stalled(&self, part: &str) -> bool {
        let failing_for = self.shared.problems.failing_for(part);
        failing_for.min(self.leases.renewed_for()) > self.watchdog.patience * 2
    }

    /// Logs a problem once, and keeps it for the health check until [`Runtime::recovered`].
    pub fn report(&self, part: &str, problem: String) {
        if !self.is_abandoned() {
            self.shared.problems.report(part, problem, None);
        }
    }

    /// Notes that a part has made progress, or has nothing left to do.
    pub fn recovered(&self, part: &str) {
        if !self.is_abandoned() {
            self.shared.problems.recovered(part);
            self.watchdog.made_progress(part);
        }
    }

    /// Each part that fails or is held up, with the reason.
    pub fn problems(&self) -> Vec<(String, String)> {
        [self.shared.problems.list(), self.watchdog.delays()].concat()
    }
}

/// Whether a fence refused the statement, which is routine.
fn is_stale(error: &Error) -> bool {
    use diesel::result::Error::DatabaseError;
    matches!(error, Error::Database(DatabaseError(_, info)) if info.constraint_name() == Some("protobase_stale"))
}
