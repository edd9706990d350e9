use anyhow::Result;
use protobase::operate::{Erased, Erasure};

use crate::environment::Environment;
use crate::interact::{self, Consent};

#[derive(clap::Args)]
#[command(
    override_usage = "cargo protobase erase [OPTIONS] <RESOURCE> <KEY>...
       cargo protobase erase [OPTIONS] --actor <ID>",
    after_help = "Your own tables are left alone. Delete the row first, since that is a change too."
)]
pub struct Arguments {
    /// The record's resource
    #[arg(required_unless_present = "actor", requires = "key")]
    resource: Option<String>,
    /// The record: a value for each column of the key
    #[arg(allow_negative_numbers = true)]
    key: Vec<String>,
    /// Erase this actor's id and roles instead. The changes stay, as made by `[erased]`
    #[arg(long, value_name = "ID", conflicts_with = "resource")]
    actor: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(arguments: &Arguments, environment: &Environment) -> Result<()> {
    let operator = environment.operator()?;
    let (erasure, subject) = match &arguments.actor {
        Some(id) => (Erasure::actor(id), format!("the actor {id}")),
        None => {
            let (resource, key) =
                (arguments.resource.as_deref().unwrap_or_default(), &arguments.key);
            (Erasure::record(resource, key), format!("{resource} {}", key.join(" ")))
        }
    };
    operator.check_erasure(&erasure)?;
    arguments.consent.ask(&format!(
        "erase {subject} from history, the log, the outbox and dead letters, for good"
    ))?;

    let bar = interact::progress("changes searched", Some(0))?;
    let erased = operator.erase_with_progress(&erasure, |searched, of| {
        bar.set_length(of);
        bar.set_position(searched);
    })?;
    bar.finish_and_clear();
    let Erased { outbox, history, log, jobs, notices, .. } = erased;
    let mut text = if erased == Erased::default() {
        format!("Nothing is stored about {subject}.")
    } else {
        format!(
            "Erased {subject}: {history} in history, {log} in the log, {outbox} in the outbox, {jobs} in jobs."
        )
    };
    if notices > 0 {
        text += &format!(" Its key stays in {notices} `erased` event(s) until they are delivered.");
    }
    environment.report(&erased, &text)
}
