//! A record of the database calls that a worker's threads are in.
//!
//! libpq blocks, and nothing can interrupt it. So a thread whose connection is silent cannot help
//! itself: another one reads this record, and abandons it.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The calls of one worker.
#[derive(Debug, Default)]
pub struct Calls {
    callers: AtomicU32,
    under_way: Mutex<Vec<Weak<Call>>>,
}

/// One of a worker's threads, with any threads that it starts to help it.
#[derive(Debug)]
pub struct Caller {
    /// The part of the worker that it runs.
    pub part: String,
    /// Marks its statements in `pg_stat_activity`. Behind PgBouncer no process id would.
    pub tag: String,
    abandoned: AtomicBool,
    active_at: Mutex<Instant>,
}

/// A call lasts until this is dropped.
#[derive(Debug)]
pub struct Call {
    pub caller: Arc<Caller>,
    /// Tells one statement from another.
    pub site: &'static Location<'static>,
    state: Mutex<CallState>,
}

#[derive(Debug, Clone, Copy)]
pub struct CallState {
    pub stage: Stage,
    /// When the stage began.
    pub since: Instant,
    /// The last time at which it was known not to be silent.
    pub alive_at: Instant,
    pub backend: Backend,
    /// Nobody waits for it any more.
    pub given_up: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Waiting until a connection is free.
    Queue,
    /// Taking one from the pool, which pings it.
    Checkout,
    Statement,
    /// A handler is at work or waits for the pool, and is not known to wait for an answer.
    Handler,
    HandlerStatement,
}

/// What the server last showed of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    /// The server was not asked, or did not answer.
    Unknown,
    Missing,
    Idle,
    /// A process that was stopped in a statement looks the same.
    Running,
    /// Sending or receiving in the middle of a statement, which it may never finish.
    Transferring,
    /// Waiting for a lock of this process.
    Blocked(i32),
}

impl Calls {
    /// `worker` tells this worker from all others.
    pub fn caller(&self, worker: &str, part: &str) -> Arc<Caller> {
        let tag = format!("{worker}.{}", self.callers.fetch_add(1, SeqCst));
        let (abandoned, active_at) = (false.into(), Instant::now().into());
        Arc::new(Caller { part: part.into(), tag, abandoned, active_at })
    }

    #[track_caller]
    pub fn begin(&self, caller: &Arc<Caller>, stage: Stage) -> Arc<Call> {
        caller.note_activity();
        let (site, state) = (Location::caller(), Mutex::new(CallState::new(stage)));
        let call = Arc::new(Call { caller: caller.clone(), site, state });
        let mut under_way = self.under_way.lock();
        under_way.retain(|call| call.strong_count() > 0);
        under_way.push(Arc::downgrade(&call));
        call
    }

    pub fn under_way(&self) -> Vec<Arc<Call>> {
        self.under_way.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Caller {
    pub fn note_activity(&self) {
        *self.active_at.lock() = Instant::now();
    }

    pub fn inactive_for(&self) -> Duration {
        self.active_at.lock().elapsed()
    }

    /// From now on its calls fail at once. Returns false if it was abandoned already.
    pub fn abandon(&self) -> bool {
        !self.abandoned.swap(true, SeqCst)
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(SeqCst)
    }
}

impl Call {
    pub fn state(&self) -> CallState {
        *self.state.lock()
    }

    pub fn enter(&self, stage: Stage) {
        let state = &mut *self.state.lock();
        *state = CallState { given_up: state.given_up, ..CallState::new(stage) };
    }

    /// Runs a step that does not restart the clock of the stage around it.
    pub fn during<T>(&self, stage: Stage, step: impl FnOnce() -> T) -> T {
        let before = self.state();
        self.enter(stage);
        let outcome = step();
        let state = &mut *self.state.lock();
        *state = CallState { given_up: state.given_up, ..before };
        outcome
    }

    pub fn update(&self, change: impl FnOnce(&mut CallState)) {
        change(&mut self.state.lock());
    }

    pub fn give_up(&self) {
        self.state.lock().given_up = true;
    }
}

impl CallState {
    pub fn new(stage: Stage) -> Self {
        let now = Instant::now();
        Self { stage, since: now, alive_at: now, backend: Backend::Unknown, given_up: false }
    }
}
