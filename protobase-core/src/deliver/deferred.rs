//! Why a delivery becomes a job, and the job that it becomes.

use std::time::Duration;

use diesel::prelude::*;
use serde::Serialize;

use super::Subscriber;
use super::delivery::Delivery;
use crate::runtime::Failure;
use crate::store::{LARGE_BYTES, lift_time_limits};

pub struct Deferred {
    pub delivery: Delivery,
    pub why: Why,
}

pub enum Why {
    Failed(Failure),
    /// Not tried yet, mostly because an earlier event of its record is a job.
    Untried,
    /// Not tried by this worker. It may be what killed the last ones.
    Suspect,
    /// Still running, in the task with this ticket. Only the first of a record counts as running.
    Slow {
        ticket: u64,
        first_of_record: bool,
    },
}

/// As many jobs as go in one statement.
pub struct Jobs {
    /// A JSON array of all but their payloads, whose escapes would double in it.
    pub details: String,
    pub payloads: Vec<String>,
    /// Whether no more follow.
    pub are_last: bool,
}

/// Gives `store` the deliveries as jobs, and returns their ids. Since a statement's arguments can hold
/// only 1 GB, many or large ones take several calls, in one transaction.
pub fn store_as_jobs(
    conn: &mut PgConnection,
    deferred: &[Deferred],
    subscriber: &Subscriber,
    store: impl Fn(&mut PgConnection, Jobs) -> QueryResult<Vec<i64>>,
) -> QueryResult<Vec<i64>> {
    let mut rest = deferred.iter();
    let mut next = || {
        let (mut rows, mut payloads, mut bytes) = (Vec::new(), Vec::new(), 0);
        while bytes < LARGE_BYTES
            && let Some(deferred) = rest.next()
        {
            let (row, payload) = (deferred.job_row(subscriber), deferred.delivery.to_payload());
            bytes += payload.len() + row.error.map_or(0, str::len);
            rows.push(row);
            payloads.push(payload);
        }
        let details = serde_json::to_string(&rows).expect("plain data is JSON");
        (Jobs { details, payloads, are_last: rest.len() == 0 }, bytes)
    };
    let (mut jobs, bytes) = next();
    if bytes < LARGE_BYTES {
        return store(conn, jobs);
    }
    conn.transaction(|conn| {
        lift_time_limits(conn)?;
        let mut ids = Vec::new();
        while !jobs.are_last {
            ids.extend(store(conn, jobs)?);
            (jobs, _) = next();
        }
        ids.extend(store(conn, jobs)?);
        Ok(ids)
    })
}

#[derive(Serialize)]
struct JobRow<'a> {
    record: Option<i64>,
    state: &'static str,
    attempts: i32,
    suspect: bool,
    error: Option<&'a str>,
    delay: f64,
}

impl Deferred {
    fn job_row(&self, subscriber: &Subscriber) -> JobRow<'_> {
        let waiting = JobRow {
            record: subscriber.ordered.then_some(self.delivery.record().cast_signed()),
            state: "waiting",
            attempts: 0,
            suspect: false,
            error: None,
            delay: 0.0,
        };
        match &self.why {
            Why::Untried => waiting,
            Why::Suspect => JobRow { suspect: true, ..waiting },
            Why::Slow { first_of_record: true, .. } => {
                JobRow { state: "running", attempts: 1, ..waiting }
            }
            Why::Slow { .. } => JobRow { state: "blocked", ..waiting },
            Why::Failed(failure) => {
                let verdict = subscriber.retry().verdict(1, failure);
                verdict.log(&subscriber.job_kind(), failure);
                JobRow {
                    state: if verdict.delay.is_some() { "waiting" } else { "dead" },
                    attempts: verdict.attempts,
                    error: Some(&failure.message),
                    delay: verdict.delay.unwrap_or(Duration::ZERO).as_secs_f64(),
                    ..waiting
                }
            }
        }
    }
}
