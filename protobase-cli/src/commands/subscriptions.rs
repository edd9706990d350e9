use anyhow::Result;
use protobase::operate::Position;
use serde_json::json;

use super::{backfill, status};
use crate::environment::Environment;
use crate::interact::{Consent, spinning};
use crate::output::{self, count};
use crate::when;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the subscriptions, each with its backlog
    List,
    /// Stop a subscription's deliveries and retries, keeping its backlog
    Pause(Named),
    /// Let a paused subscription go on where it stopped
    Resume(Named),
    /// Deliver a subscription's events again, under the same ids
    #[command(after_help = "Examples:
  cargo protobase subscriptions replay erp --from 2h
  cargo protobase subscriptions replay erp --from 1042")]
    Replay {
        #[command(flatten)]
        subscription: Named,
        /// A time (2h, 2027-01-31, RFC 3339), a sequence, or `start` for all that the log holds
        #[arg(long, value_name = "TIME|SEQUENCE", value_parser = position, alias = "since")]
        from: Position,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send a resource's existing rows to a subscription, as `<resource>.snapshot`
    Backfill {
        #[command(flatten)]
        subscription: Named,
        #[command(flatten)]
        rows: backfill::Rows,
    },
    /// Delete a subscription that the app no longer has, with its backlog and dead letters
    Forget {
        #[command(flatten)]
        subscription: Named,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// The subscription's name
    #[arg(value_name = "SUBSCRIPTION")]
    name: String,
}

fn position(text: &str) -> Result<Position, String> {
    match text.trim().trim_start_matches('#').parse() {
        Ok(sequence) => Ok(Position::Sequence(sequence)),
        Err(_) if text == "start" => Ok(Position::Start),
        Err(_) => when::time(text).map(Position::Time),
    }
}

pub fn run(command: &Command, environment: &Environment) -> Result<()> {
    let operator = environment.operator()?;
    match command {
        Command::List => match operator.status_of_subscriptions()? {
            status if environment.json => output::json(&status.subscriptions),
            status if status.subscriptions.is_empty() => output::line(
                "There are no subscriptions. One appears when an application is first built with it.",
            ),
            status => status::subscriptions(&status),
        },
        Command::Pause(Named { name }) => {
            operator.pause(name)?;
            let text = format!("Paused {name}. Its backlog is kept until you resume it.");
            environment.report(&json!({ "subscription": name, "paused": true }), &text)
        }
        Command::Resume(Named { name }) => {
            operator.resume(name)?;
            environment.report(
                &json!({ "subscription": name, "paused": false }),
                &format!("Resumed {name}."),
            )
        }
        Command::Replay { subscription: Named { name }, from, consent } => {
            let mut changes = operator.replay_size(name, *from)?;
            if changes > 0 {
                consent.ask(&format!(
                    "deliver the events of {} to {name} again",
                    count(changes, "change")
                ))?;
                changes = operator.replay(name, *from)?;
            }
            let text = match changes {
                0 => format!("Nothing to replay: {name} has handled no change from there on."),
                _ => format!("{name} goes back {}.", count(changes, "change")),
            };
            environment.report(&json!({ "subscription": name, "replayed": changes }), &text)
        }
        Command::Backfill { subscription, rows } => {
            rows.send(&operator, Some(&subscription.name), environment)
        }
        Command::Forget { subscription: Named { name }, consent } => {
            let jobs = count(operator.jobs().subscription(name).count()?, "job");
            consent.ask(&format!("delete {name}, its backlog and its {jobs} for good"))?;
            let discarded = spinning("Forgetting", || operator.forget(name))?;
            let text = format!("Forgot {name} and its {}.", count(discarded, "job"));
            environment.report(&json!({ "subscription": name, "discarded": discarded }), &text)
        }
    }
}
