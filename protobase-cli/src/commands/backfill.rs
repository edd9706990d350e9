use anyhow::Result;
use protobase::operate::{Operator, Step};
use serde_json::json;

use crate::environment::Environment;
use crate::interact;
use crate::output::{self, count};

#[derive(clap::Args)]
#[command(after_help = "It is safe beside live writes, and goes at the workers' pace. \
If it is interrupted, the same command goes on from there.")]
pub struct Arguments {
    #[command(flatten)]
    rows: Rows,
    /// Send each row to this subscription, as `<resource>.snapshot`
    #[arg(long, value_name = "NAME", required_unless_present = "history")]
    subscription: Option<String>,
    /// Give each row a history entry instead
    #[arg(long, conflicts_with = "subscription")]
    history: bool,
}

#[derive(clap::Args)]
pub struct Rows {
    /// The resource whose rows are sent
    resource: String,
    /// Begin at the first row, even if an earlier run was interrupted
    #[arg(long)]
    restart: bool,
}

pub fn run(arguments: &Arguments, environment: &Environment) -> Result<()> {
    arguments.rows.send(&environment.operator()?, arguments.subscription.as_deref(), environment)
}

impl Rows {
    /// To history, when there is no subscription.
    pub fn send(
        &self,
        operator: &Operator,
        subscription: Option<&str>,
        environment: &Environment,
    ) -> Result<()> {
        let resource = &self.resource;
        let mut backfill = match subscription {
            Some(subscription) => operator.backfill(resource, subscription)?,
            None => operator.seed_history(resource)?,
        };
        if self.restart {
            backfill = backfill.restart()?;
        }
        let start = backfill.progress();
        if start.rows > 0 {
            output::note(format_args!("Going on after {}.", count(start.rows, "row")));
        }
        if !operator.has_workers()? {
            output::note("No worker is running. The rows only arrive once one is.");
        }
        let bar = interact::progress("rows", start.estimate)?.with_position(start.rows);
        bar.reset_eta();
        loop {
            bar.set_message(match backfill.step()? {
                Step::Finished => break,
                Step::WaitingForWorkers => "(waiting for the workers)",
                Step::WaitingForWriters => "(waiting for a writer)",
                _ => "",
            });
            let rows = backfill.progress().rows;
            bar.set_length(rows.max(start.estimate.unwrap_or(0)));
            bar.set_position(rows);
        }
        bar.finish_and_clear();
        let rows = backfill.progress().rows;
        environment.report(
            &json!({ "resource": resource, "subscription": subscription, "rows": rows }),
            &format!(
                "Sent {} of {resource} to {}.",
                count(rows, "row"),
                subscription.unwrap_or("history")
            ),
        )
    }
}
