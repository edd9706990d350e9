use std::time::Duration;

use super::Retry;
use crate::error::{Error, Result};

const MOST_THREADS: usize = 1024;

/// How one worker runs the jobs of a kind.
#[derive(Debug, Clone)]
#[must_use]
pub struct JobOptions {
    pub(crate) concurrency: usize,
    pub(crate) retry: Retry,
    pub(crate) timeout: Duration,
}

impl Default for JobOptions {
    fn default() -> Self {
        Self { concurrency: 8, retry: Retry::default(), timeout: Duration::from_secs(15 * 60) }
    }
}

impl JobOptions {
    /// Eight at a time, the default [`Retry`], and a timeout of 15 minutes.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many run at once in each worker, from 1 to 1024.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// What happens after a failure.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// When an attempt that still runs counts as failed. Its thread is replaced, not stopped.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) fn check(&self, owner: &str) -> Result<()> {
        if !(1..=MOST_THREADS).contains(&self.concurrency) {
            let asked = self.concurrency;
            return Err(Error::Invalid(format!(
                "{owner} has a concurrency of {asked}: use 1 to {MOST_THREADS}"
            )));
        }
        if self.timeout.is_zero() {
            return Err(Error::Invalid(format!(
                "{owner} has a timeout of zero: give it some time"
            )));
        }
        Ok(())
    }
}
