//! One module per command.

mod migrate;
mod resources;

use std::process::ExitCode;

use anyhow::Result;

use crate::environment::Environment;

#[derive(clap::Subcommand)]
pub enum Command {
    Migrate(migrate::Migrate),
    Resources(resources::Resources),
}

impl Command {
    pub fn run(self, environment: &Environment) -> Result<ExitCode> {
        match self {
            Self::Migrate(command) => command.run(environment),
            Self::Resources(command) => command.run(environment),
        }
    }
}
