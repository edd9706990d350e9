use std::time::Duration;

use diesel::connection::LoadConnection;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Double, Integer, Interval, Nullable, Text};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::runtime::Clock;
use crate::store::{Store, WithRows};

/// A kind of work, stored as JSON until a worker runs it.
pub trait Job: Serialize + DeserializeOwned + 'static {
    /// The name that it is stored under, and that `jobs.enqueue()` takes.
    const KIND: &'static str;
}

/// A job with options. Any [`Job`] converts into one with the defaults.
#[derive(Clone)]
#[must_use]
pub struct NewJob {
    kind: &'static str,
    payload: Result<String, String>,
    run_at: Option<Timestamp>,
    delay: Duration,
    priority: i32,
    key: Option<String>,
    group: Option<String>,
}

impl<J: Job> From<J> for NewJob {
    fn from(job: J) -> Self {
        Self::new(job)
    }
}

impl NewJob {
    /// A job that is due at once.
    pub fn new<J: Job>(job: J) -> Self {
        let payload = serde_json::to_string(&job).map_err(|error| error.to_string());
        let delay = Duration::ZERO;
        Self { kind: J::KIND, payload, run_at: None, delay, priority: 0, key: None, group: None }
    }

    /// Not before this time.
    pub fn run_at(self, time: Timestamp) -> Self {
        Self { run_at: Some(time), delay: Duration::ZERO, ..self }
    }

    /// Not before this much time has passed on the database's clock.
    pub fn run_in(self, delay: Duration) -> Self {
        Self { run_at: None, delay, ..self }
    }

    /// Among due jobs of its kind, a higher one starts first. The default is 0.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Merges with a job of the same kind and key that has not started. That job takes this
    /// payload, the earlier time and the higher priority.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// A group's jobs, of any kinds, run singly, oldest first.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub(crate) fn payload(&self) -> Result<&str> {
        self.payload.as_deref().map_err(|error| {
            Error::Invalid(format!("a `{}` job cannot be written as JSON: {error}", self.kind))
        })
    }

    pub(crate) fn insert(
        &self,
        store: &Store,
        clock: &Clock,
        conn: &mut impl LoadConnection<Backend = Pg>,
    ) -> Result<i64> {
        let query = store
            .sql(
                "select {jobs}.enqueue($1, $2, \
                 coalesce($3::timestamptz, statement_timestamp() + $8) + make_interval(secs => $4), $5, $6, $7)",
            )
            .bind::<Text, _>(self.kind)
            .bind::<Text, _>(self.payload()?)
            .bind::<Nullable<Text>, _>(self.run_at.map(|time| time.to_string()))
            .bind::<Double, _>(self.delay.as_secs_f64())
            .bind::<Integer, _>(self.priority)
            .bind::<Nullable<Text>, _>(&self.key)
            .bind::<Nullable<Text>, _>(&self.group)
            .bind::<Interval, _>(clock.offset());
        Ok(query.rows::<BigInt>().get_result(conn)?)
    }
}

// The payload is the app's data, and may be secret.
impl std::fmt::Debug for NewJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewJob").field("kind", &self.kind).finish_non_exhaustive()
    }
}
