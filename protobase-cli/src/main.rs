//! `cargo protobase`: migrations and operations for Protobase.

mod commands;
mod diff;
mod environment;
mod interact;
mod output;
mod project;
mod turn;
mod when;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::environment::Environment;

/// Migrations and operations for Protobase: typed events, jobs and history for Diesel models.
#[derive(Parser)]
#[command(name = "cargo-protobase", bin_name = "cargo protobase", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    environment: Environment,
}

fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // Cargo passes the subcommand's name first.
    if arguments.get(1).is_some_and(|first| first == "protobase") {
        arguments.remove(1);
    }
    let Arguments { command, mut environment } = Arguments::parse_from(arguments);
    let failed = command.failure_code();
    let outcome = environment.load_dotenv().and_then(|()| command.run(&environment));
    outcome.unwrap_or_else(|error| output::failure(&error, failed))
}
