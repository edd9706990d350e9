//! One module per command.

use std::process::ExitCode;

use anyhow::Result;

use crate::environment::Environment;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, environment: &Environment) -> Result<ExitCode> {
        match self {}
    }
}
