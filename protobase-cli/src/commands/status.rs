use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use comfy_table::{Cell, Color};
use console::style;
use indicatif::{HumanBytes, HumanCount};
use jiff::Timestamp;
use protobase::operate::{Problem, Severity, Status, SubscriptionStatus};

use crate::environment::Environment;
use crate::output::{self, cell, count, plain, shortened};
use crate::when;

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 when all is well; 1 for a warning, such as a dead letter, a \
lagging subscription or a worker that is held up; 2 when it is critical: drift, no worker, stalled dispatch or no database.")]
pub struct Arguments {
    /// Work that has waited longer than this is a problem
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = when::duration)]
    max_lag: Duration,
}

const WARNING: u8 = 1;
pub const CRITICAL: u8 = 2;

pub fn run(arguments: &Arguments, environment: &Environment) -> Result<ExitCode> {
    #[derive(serde::Serialize)]
    struct Report<'a> {
        healthy: bool,
        problems: &'a [Problem],
        #[serde(flatten)]
        status: &'a Status,
    }
    let status = environment.operator()?.status()?;
    let problems = &status.problems(arguments.max_lag);
    let printed = if environment.json {
        output::json(&Report { healthy: problems.is_empty(), problems, status: &status })
    } else {
        print(&status, problems)
    };
    match problems.iter().map(|problem| problem.severity).max() {
        None => printed.map(|()| ExitCode::SUCCESS),
        Some(Severity::Warning) => Ok(WARNING.into()),
        Some(_) => Ok(CRITICAL.into()),
    }
}

fn print(status: &Status, problems: &[Problem]) -> Result<()> {
    for (label, text) in summary(status) {
        output::line(format_args!("{:10}{}", style(label).bold(), plain(text)))?;
    }
    if !status.subscriptions.is_empty() {
        output::line("")?;
        subscriptions(status)?;
    }
    if !status.jobs.is_empty() {
        output::line("")?;
        let rows = status.jobs.iter().map(|kind| {
            let [waiting, blocked, running] =
                [kind.jobs.waiting, kind.jobs.blocked, kind.jobs.running]
                    .map(|n| cell(HumanCount(n)));
            vec![
                cell(&kind.kind),
                waiting,
                blocked,
                running,
                dead(kind.jobs.dead),
                age(status, kind.oldest_due),
            ]
        });
        output::table(&["job", "waiting", "blocked", "running", "dead", "due for"], rows)?;
    }
    output::line("")?;
    if problems.is_empty() {
        output::line(style("All is well.").green())?;
    }
    problems.iter().try_for_each(|problem| {
        let label = match problem.severity {
            Severity::Warning => style("warning:").yellow(),
            _ => style("critical:").red(),
        };
        output::line(format_args!("{} {}", label.bold(), plain(problem)))
    })
}

fn summary(status: &Status) -> Vec<(&'static str, String)> {
    let ago = |time| when::between(time, status.at);
    let triggers = match status.drift.len() {
        0 => "as migrated".into(),
        differences => {
            format!("{} from what was migrated", count(differences as u64, "difference"))
        }
    };
    let mut lines = vec![("Triggers", triggers)];
    if status.workers.is_empty() {
        lines.push(("Workers", "none".into()));
    }
    lines.extend(status.workers.iter().map(|worker| {
        let role = if worker.dispatching { ", dispatching" } else { "" };
        ("Worker", format!("{}, up {}{role}", worker.holder, ago(worker.since)))
    }));
    let outbox = status.outbox.oldest.map(|oldest| {
        format!("{}, the oldest written {} ago", count(status.outbox.rows, "row"), ago(oldest))
    });
    lines.push(("Outbox", outbox.unwrap_or("empty".into())));
    let log = status.log.first.zip(status.log.oldest).map(|(first, oldest)| {
        let (last, size) = (status.log.last, HumanBytes(status.log.bytes));
        let pinned = status.log.pinned_by.as_ref().map(|name| format!(", pinned by {name}"));
        format!(
            "changes {first} to {last}, going back {}, {size}{}",
            ago(oldest),
            pinned.unwrap_or_default()
        )
    });
    lines.push(("Log", log.unwrap_or("empty".into())));
    lines.extend(status.backfills.iter().map(|backfill| {
        let to = backfill.subscription.as_deref().unwrap_or("history");
        let (rows, ago) = (count(backfill.rows, "row"), ago(backfill.updated_at));
        ("Backfill", format!("{} to {to}: {rows} so far, the last {ago} ago", backfill.resource))
    }));
    lines
}

pub fn subscriptions(status: &Status) -> Result<()> {
    let row = |subscription: &SubscriptionStatus| {
        let SubscriptionStatus { name, pattern, jobs, .. } = subscription;
        let state = match subscription {
            SubscriptionStatus { paused: true, .. } => cell("paused").fg(Color::Yellow),
            SubscriptionStatus { worker: None, .. } => cell("unserved").fg(Color::Red),
            _ => cell("active").fg(Color::Green),
        };
        let backlog = cell(HumanCount(subscription.backlog));
        let retrying = cell(HumanCount(jobs.waiting + jobs.blocked + jobs.running));
        let oldest = age(status, subscription.oldest_pending);
        vec![cell(name), cell(pattern), state, backlog, oldest, retrying, dead(jobs.dead)]
    };
    let heading = ["subscription", "events", "state", "backlog", "oldest", "retrying", "dead"];
    output::table(&heading, status.subscriptions.iter().map(row))?;
    for subscription in &status.subscriptions {
        let Some(error) = &subscription.last_error else { continue };
        let ago =
            subscription.last_error_at.map(|at| format!(", {} ago", when::between(at, status.at)));
        let label = format!("last error of {}{}:", subscription.name, ago.unwrap_or_default());
        output::line(format_args!(
            "{} {}",
            style(plain(label)).dim(),
            plain(shortened(error, 200))
        ))?;
    }
    Ok(())
}

fn age(status: &Status, since: Option<Timestamp>) -> Cell {
    cell(since.map_or("-".into(), |since| when::between(since, status.at)))
}

fn dead(letters: u64) -> Cell {
    let cell = cell(HumanCount(letters));
    if letters > 0 { cell.fg(Color::Red) } else { cell }
}
