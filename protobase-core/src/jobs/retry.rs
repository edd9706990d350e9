use std::time::Duration;

use crate::runtime::{Disposition, Failure};

const HOUR: Duration = Duration::from_secs(3600);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
const LONGEST_DELAY: Duration = Duration::from_secs(366 * 24 * 3600);

/// How often to try, and how long to wait in between. Each wait is up to a fifth longer, at random.
///
/// The default is 20 attempts, with waits that double from a second up to an hour.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    /// The last one repeats.
    delays: Vec<Duration>,
}

/// What becomes of a job whose attempt failed.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub attempts: i32,
    /// `None` makes a dead letter.
    pub delay: Option<Duration>,
}

impl Verdict {
    pub fn log(&self, kind: &str, failure: &Failure) {
        let (attempts, error) = (self.attempts, &failure.message);
        match self.delay {
            Some(retry_in) => tracing::warn!(kind, attempts, error, ?retry_in, "an attempt failed"),
            None => {
                tracing::error!(kind, attempts, error, "the last attempt failed: now a dead letter")
            }
        }
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::exponential(20, Duration::from_secs(1), HOUR)
    }
}

impl Retry {
    /// `attempts` in all, with waits that double from `first` up to `longest`.
    pub fn exponential(attempts: u32, first: Duration, longest: Duration) -> Self {
        let delays = (0..32).map(|doublings| first.saturating_mul(1 << doublings).min(longest));
        Self { attempts: attempts.max(1), delays: delays.collect() }
    }

    /// A first attempt, and one more after each of these waits.
    pub fn after(delays: impl IntoIterator<Item = Duration>) -> Self {
        let delays: Vec<_> = delays.into_iter().collect();
        Self { attempts: u32::try_from(delays.len() + 1).unwrap_or(u32::MAX), delays }
    }

    /// One attempt.
    pub fn never() -> Self {
        Self::after([])
    }

    /// The schedule that Standard Webhooks suggests: ten attempts over about three days.
    #[cfg(feature = "webhooks")]
    pub(crate) fn for_webhooks() -> Self {
        let early = [5, 5 * 60, 30 * 60].map(Duration::from_secs);
        Self::after(early.into_iter().chain([2, 5, 10, 14, 20, 24].map(|hours| HOUR * hours)))
    }

    pub(crate) fn most_attempts(&self) -> i32 {
        self.attempts.try_into().unwrap_or(i32::MAX)
    }

    /// `attempts` includes the one that failed.
    pub(crate) fn verdict(&self, attempts: i32, failure: &Failure) -> Verdict {
        let at_least = match failure.disposition {
            Disposition::Pause => {
                return Verdict { attempts: attempts - 1, delay: Some(Duration::ZERO) };
            }
            Disposition::Permanent => return Verdict { attempts, delay: None },
            Disposition::RetryAfter(delay) => delay.min(LONGEST_RETRY_AFTER),
            Disposition::Retry => Duration::ZERO,
        };
        let planned = self.delays.iter().take(attempts.unsigned_abs() as usize).next_back();
        let planned = planned.filter(|_| attempts < self.most_attempts());
        let jittered =
            planned.map(|delay| (*delay).min(LONGEST_DELAY).mul_f64(1.0 + fastrand::f64() / 5.0));
        Verdict { attempts, delay: jittered.map(|delay| delay.max(at_least)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest_and_then_end() {
        let retry = Retry::exponential(5, Duration::from_secs(10), Duration::from_secs(50));
        let delay = |attempts| retry.verdict(attempts, &Failure::retry("no")).delay;
        for (attempts, seconds) in [(1, 10.0), (2, 20.0), (3, 40.0), (4, 50.0)] {
            assert!((seconds..=seconds * 1.2).contains(&delay(attempts).unwrap().as_secs_f64()));
        }
        assert_eq!(delay(5), None);
        assert!((0..20).any(|_| delay(1) != delay(1)), "no jitter");
    }

    #[test]
    fn a_failure_can_ask_for_more_time_but_not_for_ever() {
        let delay = |asked| Retry::default().verdict(1, &Failure::retry_after(asked, "busy")).delay;
        assert_eq!(delay(HOUR), Some(HOUR));
        assert_eq!(delay(Duration::MAX), Some(LONGEST_RETRY_AFTER));
        assert_eq!(Retry::default().verdict(1, &Failure::permanent("no")).delay, None);
    }
}
