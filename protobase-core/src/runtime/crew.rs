//! A bounded set of threads that run user code for one subscription or job kind.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Failure, Lease, Outcome, attempt};
use crate::signal::Signal;

/// Threads that never came back and were replaced. Past this, one that hangs keeps its place.
pub const MOST_ABANDONED: usize = 256;
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(60);

/// A queue that a [`Crew`] works from. It is only touched under the crew's lock.
pub trait Work: Send + 'static {
    type Task: Send + Sync + 'static;

    fn has_more(&self) -> bool;
    fn take(&mut self) -> Option<Self::Task>;
    fn finish(&mut self, task: &Self::Task, outcome: Outcome);
    /// Whether the thread that feeds the queue has something to do.
    fn needs_attention(&self) -> bool;
}

pub struct Running<T> {
    pub task: Arc<T>,
    pub since: Instant,
}

/// Threads start as work appears and end when the crew is dropped.
pub struct Crew<W: Work>(Arc<Shared<W>>);

type Run<T> = Box<dyn Fn(&T) -> Outcome + Send + Sync>;

struct Shared<W: Work> {
    name: String,
    size: usize,
    /// The least time between two starts.
    spacing: Duration,
    /// Nothing starts while it is not valid.
    lease: Arc<Lease>,
    attention: Signal,
    run: Run<W::Task>,
    state: Mutex<State<W>>,
    wake: Condvar,
}

struct State<W: Work> {
    work: W,
    running: Vec<Running<W::Task>>,
    threads: usize,
    abandoned: usize,
    /// A thread was woken or spawned and has yet to look for work.
    summoned: bool,
    next_start: Instant,
    closed: bool,
}

impl<W: Work> Crew<W> {
    pub fn new(
        name: &str,
        size: usize,
        spacing: Duration,
        lease: Arc<Lease>,
        attention: Signal,
        work: W,
        run: impl Fn(&W::Task) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let state = Mutex::new(State {
            work,
            running: Vec::new(),
            threads: 0,
            abandoned: 0,
            summoned: false,
            next_start: Instant::now(),
            closed: false,
        });
        let (name, run, wake) = (name.into(), Box::new(run), Condvar::new());
        Self(Arc::new(Shared { name, size, spacing, lease, attention, run, state, wake }))
    }

    /// Reads or changes the queue, and then sets a thread to any new work.
    pub fn with<T>(&self, access: impl FnOnce(&mut W, &[Running<W::Task>]) -> T) -> T {
        let state = &mut *self.0.state.lock();
        let result = access(&mut state.work, &state.running);
        self.0.summon(state);
        result
    }

    /// Fails what has run too long. A thread cannot be killed, so another takes its place.
    pub fn abandon_overdue(&self, timeout: Duration) {
        let state = &mut *self.0.state.lock();
        while state.abandoned < MOST_ABANDONED
            && let Some(at) = state.running.iter().position(|run| run.since.elapsed() > timeout)
        {
            let overdue = state.running.swap_remove(at);
            let failure = Failure::retry(format!("still running after {timeout:?}"));
            state.work.finish(&overdue.task, Err(failure));
            state.threads -= 1;
            state.abandoned += 1;
        }
    }

    /// What to report when no thread is left: all hang, and no more are replaced.
    pub fn exhaustion(&self, timeout: Duration) -> Option<String> {
        let state = self.0.state.lock();
        let overdue = || state.running.iter().filter(|run| run.since.elapsed() > timeout).count();
        (state.abandoned >= MOST_ABANDONED && overdue() >= self.0.size).then(|| {
            format!(
                "over {MOST_ABANDONED} handlers hang: restart the process, and mend the handler"
            )
        })
    }
}

impl<W: Work> Drop for Crew<W> {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.wake.notify_all();
    }
}

impl<W: Work> Shared<W> {
    /// Brings in one more thread. Each that finds work brings in the next.
    fn summon(self: &Arc<Self>, state: &mut State<W>) {
        if state.summoned || state.running.len() >= self.size || !state.work.has_more() {
            return;
        }
        if state.threads > state.running.len() {
            state.summoned = self.wake.notify_one();
        } else {
            let shared = self.clone();
            let thread = std::thread::Builder::new().name(self.name.clone());
            match thread.spawn(move || shared.serve()) {
                Ok(_) => (state.threads, state.summoned) = (state.threads + 1, true),
                Err(error) => tracing::error!(%error, "cannot start a handler's thread"),
            }
        }
    }

    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.summoned = false;
        while let Some(task) = self.next_task(&mut state) {
            // A panic around the handler would otherwise leave the task running until its timeout.
            let run = || attempt(|| Ok((self.run)(&task))).and_then(|outcome| outcome);
            let outcome = MutexGuard::unlocked(&mut state, run);
            let Some(at) = state.running.iter().position(|run| Arc::ptr_eq(&run.task, &task))
            else {
                state.abandoned -= 1;
                return;
            };
            state.running.swap_remove(at);
            state.work.finish(&task, outcome);
        }
        state.threads -= 1;
    }

    fn next_task(self: &Arc<Self>, state: &mut MutexGuard<'_, State<W>>) -> Option<Arc<W::Task>> {
        while !state.closed {
            let now = Instant::now();
            let paced = now < state.next_start;
            let task = if paced || !self.lease.is_valid() { None } else { state.work.take() };
            if state.work.needs_attention() {
                self.attention.raise();
            }
            if let Some(task) = task.map(Arc::new) {
                // Timers fire late, so a start may make up for a millisecond of that.
                let earliest = now.checked_sub(Duration::from_millis(1)).unwrap_or(now);
                state.next_start = state.next_start.max(earliest) + self.spacing;
                state.running.push(Running { task: task.clone(), since: now });
                self.summon(state);
                return Some(task);
            }
            let until = if paced { state.next_start } else { now + IDLE_THREAD_LIFE };
            if !self.wake.wait_until(state, until).timed_out() {
                state.summoned = false;
            } else if !paced && !state.work.has_more() {
                break;
            }
        }
        None
    }
}
