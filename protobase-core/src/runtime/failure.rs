//! How an attempt at user code ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use diesel::result::DatabaseErrorKind;
use diesel::result::Error::DatabaseError;

use crate::error::{BoxError, Error, panic_message};

/// The most of an error's text that is kept.
const MESSAGE_CHARS: usize = 2000;

pub type Outcome = Result<(), Failure>;

/// An error that tells the worker what to do next. Any other error is retried by the retry policy.
///
/// ```
/// # fn handler() -> Result<(), protobase::BoxError> {
/// Err(protobase::Failure::permanent("no such mailbox").into())
/// # }
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub(crate) message: String,
    pub(crate) disposition: Disposition,
    /// The database refused a write, as it does on a read-only connection.
    pub(crate) read_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Retry,
    RetryAfter(Duration),
    Permanent,
    /// The receiver is gone: the subscription pauses, and the attempt does not count.
    Pause,
}

impl Failure {
    /// Trying again cannot help: the job or event becomes a dead letter now.
    pub fn permanent(error: impl Into<BoxError>) -> Self {
        Self::new(error, Disposition::Permanent)
    }

    /// The next attempt waits at least this long, up to 24 hours.
    pub fn retry_after(delay: Duration, error: impl Into<BoxError>) -> Self {
        Self::new(error, Disposition::RetryAfter(delay))
    }

    /// Whether it makes a dead letter at once.
    pub fn is_permanent(&self) -> bool {
        self.disposition == Disposition::Permanent
    }

    pub(crate) fn retry(error: impl Into<BoxError>) -> Self {
        Self::new(error, Disposition::Retry)
    }

    pub(crate) fn new(error: impl Into<BoxError>, disposition: Disposition) -> Self {
        let error = error.into();
        let mut message = String::new();
        for cause in causes(&*error) {
            let text = cause.to_string();
            // Many errors repeat their source in their own text.
            if !message.contains(&text) {
                message += if message.is_empty() { "" } else { ": " };
                message += &text;
            }
        }
        // PostgreSQL refuses NUL, and a terminal obeys other control characters.
        let clean = |c: char| if c.is_control() { ' ' } else { c };
        let message = message.chars().take(MESSAGE_CHARS).map(clean).collect();
        Self { message, disposition, read_only: causes(&*error).any(is_read_only) }
    }
}

fn is_read_only(error: &(dyn std::error::Error + 'static)) -> bool {
    let database = match error.downcast_ref() {
        Some(Error::Database(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    matches!(database, Some(DatabaseError(DatabaseErrorKind::ReadOnlyTransaction, _)))
        || error.downcast_ref::<Failure>().is_some_and(|failure| failure.read_only)
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source()).take(16)
}

/// Runs user code, turning its error or panic into a [`Failure`].
pub fn attempt<T>(code: impl FnOnce() -> Result<T, BoxError>) -> Result<T, Failure> {
    let guarded = AssertUnwindSafe(|| {
        code().map_err(|error| {
            let asked = causes(&*error).find_map(|cause| cause.downcast_ref::<Failure>());
            let disposition = asked.map_or(Disposition::Retry, |failure| failure.disposition);
            Failure::new(error, disposition)
        })
    });
    catch_unwind(guarded).unwrap_or_else(|panic| {
        Err(Failure::retry(format!("panicked: {}", panic_message(&*panic))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_cleaned_and_cut() {
        let failure =
            attempt::<()>(|| Err(format!("a\0b\x1b{}", "é".repeat(9000)).into())).unwrap_err();
        assert!(failure.message.starts_with("a b é"));
        assert_eq!(failure.message.chars().count(), MESSAGE_CHARS);
    }

    #[test]
    fn a_wrapped_failure_keeps_its_disposition() {
        #[derive(Debug, thiserror::Error)]
        #[error("sending")]
        struct Sending(#[from] Failure);
        let failure =
            attempt::<()>(|| Err(Sending(Failure::permanent("no mailbox")).into())).unwrap_err();
        assert!(failure.is_permanent());
        assert_eq!(failure.message, "sending: no mailbox");
    }
}
