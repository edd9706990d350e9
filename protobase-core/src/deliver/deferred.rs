//! Why a delivery becomes a job, and the job that it becomes.

use std::time::Duration;

use serde::Serialize;

use super::Subscriber;
use super::delivery::Delivery;
use crate::runtime::Failure;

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

#[derive(Serialize)]
pub struct JobRow<'a> {
    record: Option<i64>,
    payload: String,
    state: &'static str,
    attempts: i32,
    suspect: bool,
    error: Option<&'a str>,
    delay: f64,
}

impl Deferred {
    pub fn job_row(&self, subscriber: &Subscriber) -> JobRow<'_> {
        let waiting = JobRow {
            record: subscriber.ordered.then_some(self.delivery.record().cast_signed()),
            payload: self.delivery.to_payload(),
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
