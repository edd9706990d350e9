//! The tables and functions that migrations install, as templates for [`Schemas::render`].
//!
//! Tables are stored formats: each change needs a new version and a migration from the last one.
//! Functions are replaced whole whenever their text differs.
//!
//! [`Schemas::render`]: super::Schemas::render

use crate::error::{Error, Result};

/// The version of everything stored in both schemas.
pub const FORMAT: i32 = 1;

pub const JOBS_TABLES: &str = include_str!("jobs.sql");
pub const JOBS_FUNCTIONS: &str = include_str!("jobs_functions.sql");
pub const CHANGES_TABLES: &str = include_str!("changes.sql");
pub const CHANGES_FUNCTIONS: &str = include_str!("changes_functions.sql");

/// Refuses a database that a later build has migrated to a format unknown to this one.
pub fn check_format(format: i32) -> Result<()> {
    if format > FORMAT {
        return Err(Error::Stored(format!(
            "the database is in format {format}, and this build reads format {FORMAT}: \
             upgrade Protobase"
        )));
    }
    Ok(())
}
