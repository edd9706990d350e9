//! The bounded queue and the threads of non-blocking listeners.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Condvar, Mutex};

thread_local! {
    static IS_QUEUE_THREAD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, Clone, Copy)]
pub struct QueueOptions {
    pub capacity: usize,
    pub threads: usize,
}

impl Default for QueueOptions {
    fn default() -> Self {
        // One thread keeps the events in order.
        Self { capacity: 1024, threads: 1 }
    }
}

/// Its threads start with the first task, and end once it is dropped and empty.
pub struct Queue<T> {
    options: QueueOptions,
    run: fn(T),
    sender: OnceLock<Sender<T>>,
    unfinished: Arc<Unfinished>,
}

#[derive(Default)]
struct Unfinished {
    count: Mutex<usize>,
    none_left: Condvar,
}

impl Unfinished {
    fn finish_one(&self) {
        let mut count = self.count.lock();
        *count -= 1;
        if *count == 0 {
            self.none_left.notify_all();
        }
    }
}

impl<T: Send + 'static> Queue<T> {
    pub fn new(options: QueueOptions, run: fn(T)) -> Self {
        Self { options, run, sender: OnceLock::new(), unfinished: Arc::default() }
    }

    /// Gives the task back when there is no room. Waiting for room could deadlock: the caller holds
    /// a connection that the tasks may need, and may itself be a task.
    pub fn push(&self, task: T) -> Result<(), T> {
        let sender = self.sender.get_or_init(|| self.start());
        *self.unfinished.count.lock() += 1;
        sender.try_send(task).map_err(|refused| {
            self.unfinished.finish_one();
            refused.into_inner()
        })
    }

    /// Waits until no task is queued or running, and says whether that happened in time.
    pub fn drain(&self, timeout: Duration) -> bool {
        // A task would wait for itself.
        let timeout = if IS_QUEUE_THREAD.get() { Duration::ZERO } else { timeout };
        let mut count = self.unfinished.count.lock();
        self.unfinished.none_left.wait_while_for(&mut count, |count| *count > 0, timeout);
        *count == 0
    }

    fn start(&self) -> Sender<T> {
        let (sender, tasks) = crossbeam_channel::bounded(self.options.capacity);
        for _ in 0..self.options.threads {
            let (tasks, run, unfinished) = (tasks.clone(), self.run, self.unfinished.clone());
            let thread = std::thread::Builder::new().name("protobase-listeners".into());
            // With no thread at all the channel is closed, and every task is given back.
            if let Err(error) = thread.spawn(move || serve(&tasks, run, &unfinished)) {
                tracing::error!(%error, "cannot start a thread for non-blocking listeners");
            }
        }
        sender
    }
}

fn serve<T>(tasks: &Receiver<T>, run: fn(T), unfinished: &Unfinished) {
    IS_QUEUE_THREAD.set(true);
    for task in tasks {
        // Listeners' panics are caught and reported closer to them. This is for a `Drop` that panics.
        let _ = catch_unwind(AssertUnwindSafe(|| run(task)));
        unfinished.finish_one();
    }
}
