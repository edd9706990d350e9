mod problems;

use jiff::Timestamp;
pub use problems::{Problem, Severity};
use serde::{Deserialize, Serialize};

use super::Operator;
use super::operator::fetch;
use crate::error::Result;

impl Operator {
    /// How things stand. [`Status::problems`] judges them.
    pub fn status(&self) -> Result<Status> {
        let drift =
            crate::migrate::drift(&mut *self.store.pool().get()?, self.store.schemas(), &[])?;
        Ok(Status { drift, ..self.figures(true)? })
    }

    /// The status without what takes long to find: drift, the outbox and the app's own jobs.
    #[doc(hidden)]
    pub fn status_of_subscriptions(&self) -> Result<Status> {
        self.figures(false)
    }

    fn figures(&self, in_full: bool) -> Result<Status> {
        let query = self.sql(include_str!("status.sql"));
        fetch(&self.store, query.bind::<diesel::sql_types::Bool, _>(in_full))
    }
}

/// The whole system at one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// That moment, by the database's clock.
    pub at: Timestamp,
    /// Each way in which the triggers or tables differ from what the last migration left.
    #[serde(default)]
    pub drift: Vec<String>,
    /// The workers that are alive.
    pub workers: Vec<WorkerStatus>,
    /// Writes that are captured and not dispatched yet.
    pub outbox: OutboxStatus,
    /// The change log.
    pub log: LogStatus,
    /// Every subscription that a worker has ever served, unless it was forgotten.
    pub subscriptions: Vec<SubscriptionStatus>,
    /// The app's own jobs, by kind.
    pub jobs: Vec<KindStatus>,
    /// Backfills that have not finished.
    pub backfills: Vec<BackfillStatus>,
}

/// A running worker.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its host and process.
    pub holder: String,
    /// When it started.
    pub since: Timestamp,
    /// Whether its process is the one that drains the outbox.
    pub dispatching: bool,
    /// What kept it from making progress at its last heartbeat, as in [`Health`](crate::Health).
    #[serde(default)]
    pub problems: Vec<String>,
}

/// What waits in the outbox.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutboxStatus {
    /// Captured rows.
    pub rows: u64,
    /// When the oldest was written.
    pub oldest: Option<Timestamp>,
}

/// What the change log holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogStatus {
    /// The oldest sequence that can be replayed.
    pub first: Option<u64>,
    /// The newest sequence, or 0.
    pub last: u64,
    /// When its oldest changes were dispatched.
    pub oldest: Option<Timestamp>,
    /// Its size on disk.
    pub bytes: u64,
    /// The subscription that is furthest behind. The log is never pruned past its cursor.
    pub pinned_by: Option<String>,
}

/// How far a subscription has come.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionStatus {
    /// Its name.
    pub name: String,
    /// The events that it takes.
    pub pattern: String,
    /// Whether it is paused.
    pub paused: bool,
    /// The worker that serves it.
    pub worker: Option<String>,
    /// Every change up to this sequence is delivered, or is one of its jobs.
    pub cursor: u64,
    /// The changes that it has yet to look at, whether they concern it or not.
    pub backlog: u64,
    /// Since when the oldest change of its backlog, or its oldest retry, has waited.
    pub oldest_pending: Option<Timestamp>,
    /// Its retries and dead letters.
    pub jobs: JobCounts,
    /// Its last failure.
    pub last_error: Option<String>,
    /// When that was.
    pub last_error_at: Option<Timestamp>,
}

/// The jobs of one kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KindStatus {
    /// The kind.
    pub kind: String,
    /// How many there are.
    pub jobs: JobCounts,
    /// Since when a job has been ready to run.
    pub oldest_due: Option<Timestamp>,
}

/// The number of jobs in each [state](super::JobState).
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JobCounts {
    /// Due now or later.
    pub waiting: u64,
    /// Behind another job of their group.
    pub blocked: u64,
    /// With a worker.
    pub running: u64,
    /// Dead letters.
    pub dead: u64,
}

/// A backfill that is running or was interrupted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackfillStatus {
    /// Whose rows it sends.
    pub resource: String,
    /// Where to. `None` is history.
    pub subscription: Option<String>,
    /// Rows sent so far.
    pub rows: u64,
    /// When it last sent some.
    pub updated_at: Timestamp,
}
