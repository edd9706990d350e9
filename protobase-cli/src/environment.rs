//! The options that every command takes, and the database that they lead to.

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
}

impl Environment {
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

/// Loads the nearest `.env`. Variables that are already set win, as in Diesel's CLI.
pub fn load_dotenv() -> Result<()> {
    match dotenvy::dotenv() {
        // Its own message would show the line, password included.
        Err(dotenvy::Error::LineParse(..)) => {
            bail!(".env has a line that is not NAME=value: put values with spaces in quotes")
        }
        Err(error) if !error.not_found() => Err(error).context("cannot read .env"),
        _ => Ok(()),
    }
}
