use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::deliver::Payload;
use crate::error::{Error, Result};
use crate::history::RawChange;
use crate::store::catalog::Catalog;

/// Where a job stands. One that succeeds is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Due now or later.
    Waiting,
    /// Behind another job of its group.
    Blocked,
    /// With a worker.
    Running,
    /// A dead letter: it failed for good, and stays until it is retried or discarded.
    Dead,
}

impl JobState {
    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Running => "running",
            Self::Dead => "dead",
        }
    }

    pub(super) fn why_untouchable(self) -> &'static str {
        match self {
            Self::Blocked => {
                "a blocked job keeps its turn: retry or discard the first of its group"
            }
            _ => "a running job belongs to its worker: wait for the attempt to end",
        }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A job without its payload.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its id.
    pub id: i64,
    /// Its kind. A delivery's is `deliver:` and the subscription.
    pub kind: String,
    /// The subscription whose retry or dead letter it is.
    pub subscription: Option<String>,
    /// Where it stands.
    pub state: JobState,
    /// Its priority.
    pub priority: i32,
    /// Attempts so far.
    pub attempts: i32,
    /// Attempts allowed, once a worker has claimed it.
    pub max_attempts: Option<i32>,
    /// The key that keeps a duplicate from being enqueued.
    pub key: Option<String>,
    /// The group whose jobs run one at a time.
    pub group: Option<String>,
    /// Why its last attempt failed.
    pub last_error: Option<String>,
    /// When it was enqueued.
    pub created_at: Timestamp,
    /// When it is due.
    pub run_at: Timestamp,
}

/// A job and what it carries.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct JobDetail {
    /// The job.
    #[serde(flatten)]
    pub summary: JobSummary,
    /// The JSON of one of the app's own jobs.
    pub payload: Option<Box<RawValue>>,
    /// The event that a delivery carries, unless the failure came before any event was known.
    pub event: Option<String>,
    /// The change that a delivery carries.
    pub change: Option<RawChange>,
}

impl JobDetail {
    pub(super) fn new(summary: JobSummary, payload: &str, catalog: &Catalog) -> Result<Self> {
        let id = summary.id;
        let damaged = |error| Error::Stored(format!("job {id} has a damaged payload: {error}"));
        if summary.subscription.is_none() {
            let payload = Some(serde_json::from_str(payload).map_err(damaged)?);
            return Ok(Self { summary, payload, event: None, change: None });
        }
        // Never the stored text, which can hold a field that has since become sensitive.
        let Payload { event, change: entry } = serde_json::from_str(payload).map_err(damaged)?;
        let change = RawChange::reader(catalog.resource(&entry.resource)?)(&entry)?;
        Ok(Self { summary, payload: None, event, change: Some(change) })
    }
}
