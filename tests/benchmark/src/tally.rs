//! Counting what arrives, so that no figure stands for work that was not done.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use protobase::Protobase;

use crate::report::seconds;

#[derive(Clone, Default)]
pub struct Tally(Arc<(AtomicUsize, AtomicUsize)>);

impl Tally {
    pub fn add(&self, number: usize) {
        self.0.1.fetch_add(number, Relaxed);
        self.0.0.fetch_add(1, Relaxed);
    }

    pub fn count(&self) -> usize {
        self.0.0.load(Relaxed)
    }

    pub fn wait_for(&self, count: usize) {
        let (mut last, mut moved_at) = (0, Instant::now());
        while self.count() < count {
            std::thread::sleep(Duration::from_millis(2));
            if self.count() > last {
                (last, moved_at) = (self.count(), Instant::now());
            }
            assert!(moved_at.elapsed().as_secs() < 300, "only {last} of {count} arrived");
        }
    }

    /// The numbers were 1 to `count`.
    pub fn check(&self, count: usize) {
        assert_eq!((self.count(), self.0.1.load(Relaxed)), (count, count * (count + 1) / 2));
    }
}

/// Numbers a second, from the worker's start until it has stopped with everything acknowledged.
pub fn drain(app: &Protobase, tallies: &[Tally], count: usize) -> f64 {
    let took = seconds(|| {
        let _worker = app.start().unwrap();
        tallies.iter().for_each(|tally| tally.wait_for(count));
    });
    tallies.iter().for_each(|tally| tally.check(count));
    count as f64 / took
}
