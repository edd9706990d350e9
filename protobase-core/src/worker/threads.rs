//! The worker's own threads. One that panics or is abandoned is replaced.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::Mutex;

use super::Parts;
use crate::error::{Error, Result};
use crate::runtime::{Runtime, TICK, attempt};
use crate::store::calls::Caller;

/// The least time between two starts of one part.
const RESTART_SPACING: Duration = Duration::from_secs(1);

type Work = Arc<dyn Fn(&Parts, &Arc<Runtime>) + Send + Sync>;

/// Threads that can be waited for with a deadline, which a join handle cannot.
#[derive(Default)]
pub struct Threads(Mutex<Vec<Thread>>);

#[derive(Clone)]
struct Thread {
    part: String,
    work: Work,
    runtime: Arc<Runtime>,
    started_at: Instant,
    ended: Receiver<()>,
}

impl Threads {
    /// `part` is the name that its problems are reported under.
    pub fn spawn(
        &self,
        part: &str,
        parts: &Arc<Parts>,
        work: impl Fn(&Parts, &Arc<Runtime>) + Send + Sync + 'static,
    ) -> Result<()> {
        let thread = Thread::start(part, parts, Arc::new(work))?;
        self.0.lock().push(thread);
        Ok(())
    }

    /// Does nothing if the caller is none of these threads.
    pub fn abandon(&self, caller: &Arc<Caller>, why: &str) {
        let threads = self.0.lock();
        threads
            .iter()
            .filter(|it| it.runtime.is_for(caller))
            .for_each(|it| it.runtime.abandon(why));
    }

    /// Replaces the threads that were abandoned, or that are found stuck now.
    pub fn replace_failed(&self, parts: &Arc<Parts>) {
        for thread in self.0.lock().iter_mut() {
            if !thread.runtime.is_shutting_down() {
                thread.runtime.abandon_if_stuck();
            }
            if thread.runtime.is_abandoned() && thread.started_at.elapsed() > RESTART_SPACING {
                match Thread::start(&thread.part, parts, thread.work.clone()) {
                    Ok(successor) => *thread = successor,
                    Err(error) => parts.runtime.report(&thread.part, error.to_string()),
                }
            }
        }
    }

    /// Whether all that were not abandoned ended in time.
    pub fn join(&self, deadline: Instant) -> bool {
        let threads = self.0.lock().clone();
        threads.iter().all(|thread| {
            loop {
                let waited = thread.ended.recv_deadline(deadline.min(Instant::now() + TICK));
                if waited == Err(RecvTimeoutError::Disconnected) || thread.runtime.is_abandoned() {
                    return true;
                }
                if Instant::now() >= deadline {
                    return false;
                }
            }
        })
    }
}

impl Thread {
    fn start(part: &str, parts: &Arc<Parts>, work: Work) -> Result<Self> {
        let (alive, ended) = crossbeam_channel::bounded(0);
        let runtime = Arc::new(parts.runtime.for_thread(part));
        let thread = Self { part: part.into(), work, runtime, started_at: Instant::now(), ended };
        let (parts, runtime, work) = (parts.clone(), thread.runtime.clone(), thread.work.clone());
        let run = move || {
            if let Err(failure) = attempt(|| {
                work(&parts, &runtime);
                Ok(())
            }) {
                runtime.abandon(&format!("it {failure}"));
            }
            drop((parts, runtime, work, alive));
        };
        start(part, run)?;
        Ok(thread)
    }
}

pub fn start(part: &str, run: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let name = format!("protobase-{}", part.split([' ', ':']).next().unwrap_or(part));
    (std::thread::Builder::new().name(name).spawn(run))
        .map_err(|error| Error::Invalid(format!("cannot start the worker's threads: {error}")))
}
