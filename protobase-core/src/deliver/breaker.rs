//! Backing off as a whole when everything fails, so that the backlog stays in the log.

use std::time::{Duration, Instant};

use super::delivery::Delivery;
use crate::runtime::Failure;

/// Failures in a row, of different records, that count as everything failing.
const THRESHOLD: u32 = 100;
/// Fresh records tried after each wait. One success ends the backing off.
const PROBES: u32 = 16;
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Breaker {
    failures: u32,
    waiting_until: Option<Instant>,
}

impl Breaker {
    pub fn succeeded(&mut self) {
        *self = Self::default();
    }

    /// A first try failed. What is plainly the record's own fault says nothing of the target.
    pub fn failed(&mut self, failure: &Failure, delivery: &Delivery, now: Instant) {
        if !failure.is_permanent() && matches!(delivery, Delivery::Event(_)) {
            self.count(now);
        }
    }

    fn count(&mut self, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        if let Some(beyond) = self.failures.checked_sub(THRESHOLD)
            && beyond % PROBES == 0
        {
            let wait = FIRST_WAIT * (1 << (beyond / PROBES).min(10));
            self.waiting_until = Some(now + wait.min(LONGEST_WAIT));
        }
    }

    pub fn allows_fresh(&self) -> bool {
        self.waiting_until.is_none_or(|until| until <= Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_until_a_success() {
        let (mut breaker, now) = (Breaker::default(), Instant::now());
        let mut wait_after = |failures| {
            (0..failures).for_each(|_| breaker.count(now));
            breaker.waiting_until.map(|until| until - now)
        };
        assert_eq!(wait_after(THRESHOLD - 1), None);
        assert_eq!(wait_after(1), Some(FIRST_WAIT));
        assert_eq!(wait_after(PROBES), Some(FIRST_WAIT * 2));
        assert_eq!(wait_after(PROBES * 100), Some(LONGEST_WAIT));
        breaker.succeeded();
        assert!(breaker.allows_fresh());
    }
}
