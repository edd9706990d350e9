use std::time::{Duration, Instant};

/// How long to wait between polls: little after activity, more as things stay quiet.
pub struct Pace {
    longest: Duration,
    active_at: Instant,
}

impl Pace {
    pub fn new(longest: Duration) -> Self {
        Self { longest, active_at: Instant::now() }
    }

    pub fn saw_activity(&mut self) {
        self.active_at = Instant::now();
    }

    pub fn interval(&self) -> Duration {
        (self.active_at.elapsed() / 4).max(Duration::from_millis(1)).min(self.longest)
    }
}
