//! Runs a command with `DATABASE_URL` set to a throwaway PostgreSQL. `scripts/demo` uses it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use protobase::testing::TestServer;

fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().context("usage: with_database <command> [arguments]")?;
    let server = TestServer::start();
    let status =
        Command::new(program).args(arguments).env("DATABASE_URL", server.url()).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
