//! One module per command.

mod backfill;
mod erase;
mod history;
mod jobs;
mod migrate;
mod resources;
mod status;
mod subscriptions;
mod tail;

use std::process::ExitCode;

use anyhow::Result;

use crate::environment::Environment;

#[derive(clap::Subcommand)]
pub enum Command {
    Migrate(migrate::Migrate),
    Resources(resources::Resources),
    /// Show drift, workers, backlogs and dead letters; the exit code suits monitoring
    Status(status::Arguments),
    /// Show changes as they happen
    Tail(tail::Arguments),
    /// Show who changed what, newest first, or a record as of a time
    History(history::Arguments),
    /// List, show, retry and discard jobs and failed deliveries
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// List, pause, resume, replay, backfill and forget subscriptions
    #[command(subcommand)]
    Subscriptions(subscriptions::Command),
    /// Send a resource's existing rows to a subscription or to history
    Backfill(backfill::Arguments),
    /// Remove a record or an actor from everything that Protobase stores
    Erase(erase::Arguments),
}

impl Command {
    pub fn failure_code(&self) -> ExitCode {
        match self {
            Self::Status(_) => status::CRITICAL.into(),
            _ => ExitCode::FAILURE,
        }
    }

    pub fn run(self, environment: &Environment) -> Result<ExitCode> {
        let done = |()| ExitCode::SUCCESS;
        match self {
            Self::Migrate(command) => command.run(environment),
            Self::Resources(command) => command.run(environment),
            Self::Status(arguments) => status::run(&arguments, environment),
            Self::Tail(arguments) => tail::run(&arguments, environment).map(done),
            Self::History(arguments) => history::run(&arguments, environment).map(done),
            Self::Jobs(command) => jobs::run(&command, environment).map(done),
            Self::Subscriptions(command) => subscriptions::run(&command, environment).map(done),
            Self::Backfill(arguments) => backfill::run(&arguments, environment).map(done),
            Self::Erase(arguments) => erase::run(&arguments, environment).map(done),
        }
    }
}
