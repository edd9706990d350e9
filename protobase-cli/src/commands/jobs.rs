use anyhow::Result;
use clap::ArgGroup;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use comfy_table::Color;
use console::style;
use jiff::Timestamp;
use protobase::__private::remedy;
use protobase::operate::{JobDetail, JobState, JobSummary, Jobs, Operator};
use serde_json::json;

use crate::environment::Environment;
use crate::interact::{Consent, spinning};
use crate::output::{self, cell, count, plain, shortened};
use crate::{diff, when};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs, oldest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Jobs to show
        #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 50)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
        /// Only the jobs after this id
        #[arg(long, value_name = "ID", default_value_t = 0, hide_default_value = true)]
        after: i64,
    },
    /// Show one job, with its error and what it carries
    Show {
        /// The job's id
        id: i64,
    },
    /// Run jobs now, with all their attempts again
    #[command(after_help = IN_BULK)]
    Retry(Selection),
    /// Delete jobs, so that those behind them can run
    #[command(after_help = IN_BULK)]
    Discard {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        consent: Consent,
    },
}

const IN_BULK: &str = "Without ids, it takes the dead letters, unless --state says otherwise.";

#[derive(clap::Args)]
pub struct Filter {
    /// Only this subscription's deliveries
    #[arg(long, value_name = "NAME", conflicts_with = "kind")]
    subscription: Option<String>,
    /// Only jobs of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only jobs in this state
    #[arg(long, value_parser = state(), ignore_case = true)]
    state: Option<JobState>,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").args(["ids", "all", "subscription", "kind", "state"]).required(true).multiple(true))]
pub struct Selection {
    /// The jobs' ids
    #[arg(value_name = "ID", value_delimiter = ',', conflicts_with_all = ["kind", "subscription"])]
    ids: Vec<i64>,
    /// Every dead letter
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

fn state() -> impl TypedValueParser<Value = JobState> {
    let states = [JobState::Waiting, JobState::Blocked, JobState::Running, JobState::Dead];
    PossibleValuesParser::new(states.map(JobState::as_str))
        .try_map(|name| serde_json::from_value(json!(name.to_lowercase())))
}

impl Filter {
    /// Kinds are registered nowhere, so one without jobs may be a typo or an empty queue.
    fn note_unknown_kind(&self, operator: &Operator) -> Result<()> {
        if let Some(kind) = &self.kind
            && operator.jobs().kind(kind).list(0, 1)?.is_empty()
        {
            let known = operator.status()?.jobs;
            if !known.is_empty() {
                let remedy = remedy(kind, known.iter().map(|it| it.kind.as_str()));
                output::note(format_args!("No job has the kind `{kind}`: {remedy}"));
            }
        }
        Ok(())
    }

    fn of(&self, operator: &Operator) -> Jobs {
        let jobs =
            self.subscription.iter().fold(operator.jobs(), |jobs, name| jobs.subscription(name));
        let jobs = self.kind.iter().fold(jobs, |jobs, kind| jobs.kind(kind));
        self.state.iter().fold(jobs, |jobs, state| jobs.state(*state))
    }
}

impl Selection {
    fn of(&self, operator: &Operator) -> Jobs {
        let jobs = self.filter.of(operator);
        if self.ids.is_empty() {
            jobs.state(self.filter.state.unwrap_or(JobState::Dead))
        } else {
            jobs.ids(self.ids.iter().copied())
        }
    }
}

pub fn run(command: &Command, environment: &Environment) -> Result<()> {
    let operator = environment.operator()?;
    if let Command::List { filter, .. }
    | Command::Retry(Selection { filter, .. })
    | Command::Discard { selection: Selection { filter, .. }, .. } = command
    {
        filter.note_unknown_kind(&operator)?;
    }
    match command {
        Command::List { filter, limit, after } => {
            let mut jobs = filter.of(&operator).list(*after, limit.saturating_add(1))?;
            let more = jobs.len() > *limit as usize;
            jobs.truncate(*limit as usize);
            if environment.json {
                output::json(&jobs)?
            } else {
                list(&jobs)?
            }
            if let Some(last) = jobs.last().filter(|_| more) {
                output::note(format_args!("There are more: add --after {}", last.id));
            }
            Ok(())
        }
        Command::Show { id } if environment.json => output::json(&operator.job(*id)?),
        Command::Show { id } => show(&operator.job(*id)?),
        Command::Retry(selection) => {
            let retried = spinning("Retrying", || selection.of(&operator).retry())?;
            environment.report(
                &json!({ "retried": retried }),
                &format!("{} will run again.", count(retried, "job")),
            )
        }
        Command::Discard { selection, consent } => {
            let jobs = selection.of(&operator);
            let found = jobs.count()?;
            // With ids it goes on, so that one that does not exist is named.
            let discarded = if found == 0 && selection.ids.is_empty() {
                0
            } else {
                if found > 0 {
                    consent.ask(&format!("delete {} for good", count(found, "job")))?;
                }
                spinning("Discarding", || jobs.discard())?
            };
            environment.report(
                &json!({ "discarded": discarded }),
                &format!("Discarded {}.", count(discarded, "job")),
            )
        }
    }
}

fn list(jobs: &[JobSummary]) -> Result<()> {
    if jobs.is_empty() {
        return output::line("There are no such jobs.");
    }
    let now = Timestamp::now();
    let row = |job: &JobSummary| {
        let state = cell(job.state);
        let due = match job.state {
            JobState::Waiting if job.run_at > now => {
                format!("in {}", when::between(now, job.run_at))
            }
            JobState::Waiting => "now".into(),
            _ => "-".into(),
        };
        vec![
            cell(job.id),
            cell(&job.kind),
            if job.state == JobState::Dead { state.fg(Color::Red) } else { state },
            cell(attempts(job)),
            cell(when::between(job.created_at, now)),
            cell(due),
            cell(shortened(job.last_error.as_deref().unwrap_or_default(), 80)),
        ]
    };
    output::table(
        &["id", "kind", "state", "tries", "age", "due", "last error"],
        jobs.iter().map(row),
    )
}

fn show(detail: &JobDetail) -> Result<()> {
    let job = &detail.summary;
    let facts = [
        ("Job", Some(job.id.to_string())),
        ("Kind", Some(job.kind.clone())),
        ("State", Some(job.state.to_string())),
        ("Tries", Some(attempts(job))),
        ("Priority", (job.priority != 0).then(|| job.priority.to_string())),
        ("Key", job.key.clone()),
        ("Group", job.group.clone()),
        ("Created", Some(when::show(job.created_at))),
        ("Due", (job.state == JobState::Waiting).then(|| when::show(job.run_at))),
        ("Error", job.last_error.clone()),
        ("Event", detail.event.clone()),
        ("Payload", detail.payload.as_ref().map(ToString::to_string)),
    ];
    for (label, text) in facts {
        for (index, line) in text.iter().flat_map(|text| text.lines()).enumerate() {
            let label = if index == 0 { label } else { "" };
            output::line(format_args!("{:10}{}", style(label).bold(), plain(line)))?;
        }
    }
    let change = detail.change.as_ref().map(|change| diff::change(change, change.timestamp));
    change.map_or(Ok(()), |change| output::line(format_args!("\n{change}")))
}

fn attempts(job: &JobSummary) -> String {
    match job.max_attempts {
        Some(allowed) => format!("{}/{allowed}", job.attempts),
        None => job.attempts.to_string(),
    }
}
