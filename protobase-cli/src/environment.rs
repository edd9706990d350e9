//! The options that every command takes, and the database that they lead to.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use diesel::PgConnection;
use protobase::__private::connect;
use protobase::operate::Operator;

use crate::output;

/// No `Debug`: the URL may hold a password.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Environment {
    /// The database [default: DATABASE_URL, from the environment or .env]
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    dotenv: Option<Dotenv>,
}

/// The `.env` that was loaded.
struct Dotenv {
    file: PathBuf,
    /// The variables that were set without it.
    inherited: BTreeSet<OsString>,
}

impl Environment {
    /// Loads the nearest `.env`. Variables that are already set win, as in Diesel's CLI.
    pub fn load_dotenv(&mut self) -> Result<()> {
        let inherited = std::env::vars_os().map(|(name, _)| name).collect();
        match dotenvy::dotenv() {
            Ok(file) => self.dotenv = Some(Dotenv { file, inherited }),
            // Its own message would show the line, password included.
            Err(dotenvy::Error::LineParse(..)) => {
                bail!(".env has a line that is not NAME=value: put values with spaces in quotes")
            }
            Err(error) if error.not_found() => {}
            Err(error) => return Err(error).context("cannot read .env"),
        }
        Ok(())
    }

    /// The path in a variable. Diesel's CLI reads it from the current folder; when it comes from
    /// `.env` and leads nowhere from here, it is read from that file's folder.
    pub fn path(&self, variable: &str) -> Option<PathBuf> {
        let path = PathBuf::from(std::env::var_os(variable).filter(|value| !value.is_empty())?);
        match &self.dotenv {
            Some(Dotenv { file, inherited })
                if !inherited.contains(OsStr::new(variable)) && !path.exists() =>
            {
                Some(file.parent()?.join(path))
            }
            _ => Some(path),
        }
    }

    pub fn database_url(&self) -> Result<String> {
        let url = self.database_url.clone().or_else(|| std::env::var("DATABASE_URL").ok());
        url.filter(|url| !url.trim().is_empty()).context(
            "no database is given: set DATABASE_URL, in the environment or in .env, \
             or pass --database-url",
        )
    }

    pub fn connect(&self) -> Result<PgConnection> {
        Ok(connect::connection(&self.database_url()?)?)
    }

    pub fn operator(&self) -> Result<Operator> {
        Ok(Operator::connect(&self.database_url()?)?)
    }

    /// Prints what a command did, in the form that was asked for.
    pub fn report(&self, json: &impl serde::Serialize, text: &str) -> Result<()> {
        if self.json { output::json(json) } else { output::line(output::plain(text)) }
    }
}
