//! What in a status needs a person.

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Status;
use crate::runtime::Purpose;

/// How bad a [`Problem`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Some deliveries or jobs are held up.
    Warning,
    /// Changes are not captured, or nothing is delivered.
    Critical,
}

/// Something that needs a person. It displays as its message.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// How bad it is.
    pub severity: Severity,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Status {
    /// What is wrong, worst first. Work that has waited longer than `max_lag` counts.
    pub fn problems(&self, max_lag: Duration) -> Vec<Problem> {
        let late = |since: Option<Timestamp>| {
            let waited = self.at.duration_since(since?);
            let rounded = SignedDuration::from_secs(waited.as_secs());
            Duration::try_from(waited).is_ok_and(|w| w > max_lag).then(|| format!("{rounded:#}"))
        };
        let mut critical = Vec::new();
        let mut warnings = Vec::new();
        critical.extend(self.drift.iter().map(|d| format!("{d}: run `cargo protobase migrate`")));
        if self.workers.is_empty() {
            critical.push("no worker is running: start a process that calls `app.start()`".into());
        } else if let Some(lag) = late(self.outbox.oldest) {
            critical
                .push(format!("a write has been in the outbox for {lag}: see the workers' logs"));
        }
        for worker in &self.workers {
            for problem in &worker.problems {
                let stops_all = problem.starts_with(&format!("{}:", Purpose::Dispatch));
                let list = if stops_all { &mut critical } else { &mut warnings };
                list.push(format!("the worker {} is held up: {problem}", worker.holder));
            }
        }
        for subscription in &self.subscriptions {
            let name = &subscription.name;
            if subscription.paused {
                warnings.push(format!(
                    "`{name}` is paused: run `cargo protobase subscriptions resume {name}`"
                ));
            } else if subscription.worker.is_none() && !self.workers.is_empty() {
                warnings.push(format!(
                    "no worker serves `{name}`, so it pins the log: if it is gone for good, \
                     run `cargo protobase subscriptions forget {name}`"
                ));
            } else if let Some(lag) = late(subscription.oldest_pending) {
                warnings.push(format!("`{name}` has had a change pending for {lag}"));
            }
            warnings.extend(dead_letters(subscription.jobs.dead, "subscription", name));
        }
        for kind in &self.jobs {
            let name = &kind.kind;
            let overdue = late(kind.oldest_due);
            warnings.extend(overdue.map(|lag| format!("a `{name}` job has been due for {lag}")));
            warnings.extend(dead_letters(kind.jobs.dead, "kind", name));
        }
        let of = |severity| move |message| Problem { severity, message };
        let critical = critical.into_iter().map(of(Severity::Critical));
        critical.chain(warnings.into_iter().map(of(Severity::Warning))).collect()
    }
}

fn dead_letters(count: u64, option: &str, name: &str) -> Option<String> {
    let letters = if count == 1 { "letter" } else { "letters" };
    (count > 0).then(|| {
        format!(
            "`{name}` has {count} dead {letters}: \
             see `cargo protobase jobs list --state dead --{option} {name}`"
        )
    })
}
