//! The tables and functions that migrations install, as templates for [`Schemas::render`].
//!
//! Tables are stored formats: they change by a new [`Step`], and a released step is never edited.
//! Functions are replaced whole whenever their text differs. A released migration can still run
//! after this build's, so a function that changes its result must change its arguments too.
//!
//! [`Schemas::render`]: super::Schemas::render

use serde::Deserialize;

use crate::error::{Error, Result};

/// The version of everything stored in both schemas.
pub const FORMAT: i32 = 2;

pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/leases.sql"),
    include_str!("functions/jobs.sql"),
    include_str!("functions/epoch.sql"),
    include_str!("functions/dispatch.sql"),
    include_str!("functions/subscriptions.sql"),
    include_str!("functions/keys.sql"),
];

/// One transaction's worth of changes to the tables. Each schema records the last one that it had.
pub struct Step {
    pub number: i32,
    /// Of the migration that takes an existing database through it.
    pub name: &'static str,
    /// The tables that it alters, those that writers use last. A step that has any must be quick.
    pub locks: &'static [&'static str],
    pub jobs: &'static [&'static str],
    pub changes: &'static [&'static str],
}

pub const STEPS: &[Step] = &[
    Step {
        number: 1,
        name: "protobase_format_1",
        locks: &[],
        jobs: &[include_str!("tables/1_jobs.sql")],
        changes: &[include_str!("tables/1_changes.sql")],
    },
    // On its own: busy workers take their locks in several orders, and would starve the next step.
    Step {
        number: 2,
        name: "protobase_format_2_leases",
        locks: &["{jobs}.protobase_jobs", "{jobs}.leases"],
        jobs: &[include_str!("tables/2_leases.sql")],
        changes: &[],
    },
    Step {
        number: 3,
        name: "protobase_format_2_tables",
        locks: &[
            "{changes}.protobase_changes",
            "{changes}.log",
            "{changes}.history",
            "{changes}.subscriptions",
            "{changes}.batches",
            "{jobs}.protobase_jobs",
            "{jobs}.schedules",
            "{jobs}.unreleased",
            "{changes}.resources",
            "{jobs}.jobs",
            "{changes}.outbox",
        ],
        jobs: &[include_str!("tables/2_jobs.sql")],
        changes: &[
            include_str!("tables/2_changes.sql"),
            include_str!("tables/2_resources.sql"),
            include_str!("tables/2_dispatch.sql"),
            include_str!("tables/2_reserved.sql"),
        ],
    },
    // It takes time by what is stored, and needs no lock that a writer waits for.
    Step {
        number: 4,
        name: "protobase_format_2_contents",
        locks: &[],
        jobs: &[include_str!("tables/2_jobs_contents.sql")],
        changes: &[include_str!("tables/2_changes_contents.sql")],
    },
];

/// The format that a schema's marker row states.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Format {
    format: i32,
    /// Set by a later build whose additions an earlier one may ignore.
    oldest_reader: Option<i32>,
}

impl Format {
    /// Refuses a database that a later build has migrated to a format that this one would misread.
    pub fn check(self) -> Result<()> {
        if self.oldest_reader.unwrap_or(self.format) > FORMAT {
            return Err(Error::Stored(format!(
                "the database is in format {}, and this build reads format {FORMAT}: \
                 upgrade Protobase",
                self.format
            )));
        }
        Ok(())
    }
}
