use diesel::prelude::*;
use diesel::sql_types::{Nullable, Text};

use super::quote;
use crate::error::{Error, Result};

/// The names of the two schemas. They are chosen when migrating; every process then finds them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schemas {
    changes: String,
    jobs: String,
}

impl Default for Schemas {
    fn default() -> Self {
        Self { changes: "changes".into(), jobs: "jobs".into() }
    }
}

impl Schemas {
    /// Checks both names. They are kept plain because the first is also the settings' prefix.
    pub fn new(changes: &str, jobs: &str) -> Result<Self> {
        for name in [changes, jobs] {
            let plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
            if !plain || name.len() > 63 || name.starts_with("pg_") {
                return Err(Error::Invalid(format!(
                    "{name:?} cannot name a schema: use up to 63 of a-z, 0-9 and _, \
                     starting with neither a digit nor `pg_`"
                )));
            }
        }
        if changes == jobs {
            return Err(Error::Invalid(format!(
                "the changes schema and the jobs schema are both named {jobs:?}: rename one"
            )));
        }
        Ok(Self { changes: changes.into(), jobs: jobs.into() })
    }

    /// The installed changes schema and jobs schema, each if there is one. A database that cannot
    /// hold them is refused.
    pub fn installed(conn: &mut PgConnection) -> Result<(Option<String>, Option<String>)> {
        #[derive(QueryableByName)]
        struct Found {
            #[diesel(sql_type = Nullable<Text>)]
            changes: Option<String>,
            #[diesel(sql_type = Nullable<Text>)]
            jobs: Option<String>,
            #[diesel(sql_type = Text)]
            encoding: String,
        }
        let found: Found = diesel::sql_query(include_str!("installed.sql")).get_result(conn)?;
        // In any other, a write can store bytes that cannot be sent as UTF-8, and stop dispatch.
        if found.encoding != "UTF8" {
            return Err(Error::Invalid(format!(
                "the database's encoding is {}, and Protobase needs UTF8: dump it, and restore it \
                 into one made with `createdb --encoding UTF8 --template template0`",
                found.encoding
            )));
        }
        Ok((found.changes, found.jobs))
    }

    /// Finds both schemas, or says which command installs them.
    pub fn discover(conn: &mut PgConnection) -> Result<Self> {
        let missing = match Self::installed(conn)? {
            (Some(changes), Some(jobs)) => return Self::new(&changes, &jobs),
            (Some(_), None) => "the jobs schema is missing",
            (None, Some(_)) => "the changes schema is missing",
            (None, None) => "the changes schema and the jobs schema are missing",
        };
        Err(Error::NotMigrated(vec![missing.into()]))
    }

    /// The schema of the outbox, log and history, and the prefix of the settings.
    pub fn changes(&self) -> &str {
        &self.changes
    }

    /// The schema of jobs and leases.
    pub fn jobs(&self) -> &str {
        &self.jobs
    }

    /// Fills in `{changes}` and `{jobs}`. Render before adding users' text, never after.
    pub fn render(&self, template: &str) -> String {
        template
            .replace("{changes}", &quote::identifier(&self.changes))
            .replace("{jobs}", &quote::identifier(&self.jobs))
    }
}
