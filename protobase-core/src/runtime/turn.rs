use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const LONGEST: Duration = Duration::from_secs(1);

/// Lets threads that want the same thing from the database ask one after the other, so that only the
/// first has to. Unlike a mutex it passes on after a second, as its holder's connection may be silent.
#[derive(Default)]
pub struct Turn {
    taken_at: Mutex<Option<Instant>>,
    ended: Condvar,
}

impl Turn {
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut taken_at = self.taken_at.lock();
        while let Some(end) = taken_at.map(|at| at + LONGEST).filter(|end| Instant::now() < *end) {
            self.ended.wait_until(&mut taken_at, end);
        }
        let mine = *taken_at.insert(Instant::now());
        drop(taken_at);
        let outcome = work();
        self.taken_at.lock().take_if(|at| *at == mine);
        self.ended.notify_one();
        outcome
    }
}
