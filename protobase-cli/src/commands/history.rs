use anyhow::{Result, bail};
use jiff::Timestamp;
use protobase::history::{AsOf, Cursor, History, RawChange};

use crate::environment::Environment;
use crate::{diff, output, when};

#[derive(clap::Args)]
#[command(after_help = "A TIME is how long ago (90s, 2h, 3d), a date, a local time or RFC 3339.

Examples:
  cargo protobase history orders 7
  cargo protobase history orders 7 --as-of '2027-01-31 14:30'
  cargo protobase history --actor u_42 --since 2h")]
pub struct Arguments {
    /// Only this resource
    resource: Option<String>,
    /// Only this record: a value for each column of the key
    #[arg(allow_negative_numbers = true)]
    key: Vec<String>,
    /// Show the record as it was at this time, instead of its changes
    #[arg(long, value_name = "TIME", value_parser = when::time, requires = "key")]
    #[arg(conflicts_with_all = ["actor", "since", "until", "after", "limit"])]
    as_of: Option<Timestamp>,
    /// Only the changes that this actor made
    #[arg(long, value_name = "ID")]
    actor: Option<String>,
    /// Only this tenant's records
    #[arg(long)]
    tenant: Option<String>,
    /// Only what was written at this time or later
    #[arg(long, value_name = "TIME", value_parser = when::time)]
    since: Option<Timestamp>,
    /// Only what was written before this time
    #[arg(long, value_name = "TIME", value_parser = when::time)]
    until: Option<Timestamp>,
    /// Entries to show, up to 10000
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 100)]
    limit: usize,
    /// Go on where an earlier page ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
}

pub fn run(arguments: &Arguments, environment: &Environment) -> Result<()> {
    let operator = environment.operator()?;
    let history =
        arguments.tenant.iter().fold(operator.history(), |read, tenant| read.tenant(tenant));
    if let (Some(resource), Some(time)) = (&arguments.resource, arguments.as_of) {
        return as_of(history, resource, &arguments.key, time, environment);
    }
    let mut read = history.limit(arguments.limit).after(arguments.after);
    read = match (&arguments.resource, &arguments.key[..]) {
        (None, _) => read,
        (Some(resource), []) => read.resource(resource),
        (Some(resource), key) => read.record(resource, key),
    };
    read = arguments.actor.iter().fold(read, |read, id| read.actor(id));
    read = arguments.since.iter().fold(read, |read, time| read.since(*time));
    read = arguments.until.iter().fold(read, |read, time| read.until(*time));
    let page = read.load()?;

    if environment.json {
        output::json(&page.entries)?;
    } else if page.entries.is_empty() {
        output::line("History has no such entries.")?;
    } else {
        page.entries
            .iter()
            .try_for_each(|entry| output::line(diff::change(entry, entry.written_at)))?;
    }
    if let Some(next) = page.next {
        output::note(format_args!("There are older entries: add --after {next}"));
    }
    if !operator.has_workers()? {
        output::note("No worker is running, so the latest changes may not be in history yet.");
    }
    Ok(())
}

fn as_of(
    history: History<RawChange>,
    resource: &str,
    key: &[String],
    time: Timestamp,
    environment: &Environment,
) -> Result<()> {
    let (record, shown) = (format!("{resource} {}", key.join(" ")), when::show(time));
    match history.as_of(resource, key, time)? {
        AsOf::Present(fields) if environment.json => output::json(&fields),
        AsOf::Present(fields) => output::line(format_args!(
            "{} as of {shown}{}",
            output::plain(record),
            diff::record(&fields)
        )),
        AsOf::Absent => environment.report(&(), &format!("{record} did not exist at {shown}.")),
        AsOf::Unknown => bail!(
            "history does not show {record} at {shown}: it has no entry for that key, or begins \
             later. `cargo protobase backfill {resource} --history` adds the rows that exist now"
        ),
    }
}
