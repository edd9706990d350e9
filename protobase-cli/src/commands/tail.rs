use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use protobase::Error;
use protobase::operate::Position;

use crate::environment::Environment;
use crate::{diff, output, when};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo protobase tail
  cargo protobase tail orders 7
  cargo protobase tail orders --since 10m --no-follow --json")]
pub struct Arguments {
    /// Only this resource
    resource: Option<String>,
    /// Only this record: a value for each column of the key
    #[arg(allow_negative_numbers = true)]
    key: Vec<String>,
    /// Begin with the changes since this time: 2h, 2027-01-31, RFC 3339
    #[arg(long, value_name = "TIME", value_parser = when::time)]
    since: Option<Timestamp>,
    /// Exit at the end of the log instead of waiting for more
    #[arg(long, requires = "since")]
    no_follow: bool,
    /// Exit after this many changes
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
}

pub fn run(arguments: &Arguments, environment: &Environment) -> Result<()> {
    let operator = environment.operator()?;
    let mut tail = operator.tail(arguments.since.map_or(Position::End, Position::Time))?;
    tail = match (&arguments.resource, &arguments.key[..]) {
        (None, _) => tail,
        (Some(resource), []) => tail.resource(resource)?,
        (Some(resource), key) => tail.record(resource, key)?,
    };
    if !operator.has_workers()? {
        output::note("No worker is running. Changes appear here once one dispatches them.");
    } else if !arguments.no_follow {
        output::note("Waiting for changes. Ctrl-C stops.");
    }
    let mut wanted = arguments.limit.unwrap_or(usize::MAX);
    while wanted > 0 {
        match tail.poll() {
            Ok(Some(changes)) => {
                let shown = changes.iter().take(wanted).map(|change| match environment.json {
                    true => output::json_text(change),
                    false => Ok(diff::change(change, change.written_at)),
                });
                let shown = shown.collect::<Result<Vec<_>>>()?;
                if !shown.is_empty() {
                    output::line(shown.join("\n"))?;
                }
                wanted = wanted.saturating_sub(changes.len());
            }
            Ok(None) if arguments.no_follow => break,
            Ok(None) => std::thread::sleep(Duration::from_millis(100)),
            Err(error @ (Error::Pool(_) | Error::Database(_))) if !arguments.no_follow => {
                output::note(format_args!(
                    "Trying again: {}",
                    error.to_string().lines().next().unwrap_or_default()
                ));
                std::thread::sleep(Duration::from_secs(1));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
