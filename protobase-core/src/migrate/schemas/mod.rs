//! The migrations that install, upgrade and repair Protobase's own tables and functions.
//!
//! Each `up` is right whatever of it is already there, so the one that repairs one database also
//! runs on all the others.

use std::sync::LazyLock;

use serde::Deserialize;

use super::plan::Migration;
use super::script::{KEEP, PREAMBLE, REVOKE, array, definitions, shared_functions};
use super::state::Database;
use crate::capture::{self, sql_fingerprint};
use crate::error::Result;
use crate::store::schema::{self, Format, STEPS, Step};
use crate::store::{Schemas, fill, quote};

const SIGNATURES: &str = include_str!("signatures.sql");

const NO_WAY_DOWN: &str = "-- The tables stay in the newer format.\nselect;\n";

static FUNCTIONS: LazyLock<String> = LazyLock::new(|| {
    [schema::FUNCTIONS, &[&capture::shared_functions(), &shared_functions()]].concat().join("\n")
});

/// Stands for this build's tables and shared functions, and for the way it generates the others.
pub fn edition() -> &'static str {
    static EDITION: LazyLock<String> = LazyLock::new(|| {
        let tables = STEPS.iter().flat_map(|step| step.jobs.iter().chain(step.changes));
        let rest = [FUNCTIONS.as_str()].into_iter().chain(capture::TEMPLATES);
        sql_fingerprint(&String::from_iter(tables.copied().chain(rest)))
    });
    &EDITION
}

/// One of the two schemas.
#[derive(Debug, Clone, Copy)]
pub enum Schema {
    Jobs,
    Changes,
}

impl Schema {
    const BOTH: [Self; 2] = [Self::Jobs, Self::Changes];

    fn placeholder(self) -> &'static str {
        match self {
            Self::Jobs => "{jobs}",
            Self::Changes => "{changes}",
        }
    }

    /// The table by which it is found, and whose one row states its format.
    fn marker(self) -> &'static str {
        match self {
            Self::Jobs => "{jobs}.protobase_jobs",
            Self::Changes => "{changes}.protobase_changes",
        }
    }

    fn part_of(self, step: &Step) -> &'static [&'static str] {
        match self {
            Self::Jobs => step.jobs,
            Self::Changes => step.changes,
        }
    }

    /// An expression for the number of the last step that it had. That is kept as a column's
    /// default, which unlike a row survives a dump of the schema alone.
    fn last_step(self) -> String {
        fill(include_str!("last_step.sql").trim_end(), &[("marker", self.marker())])
    }

    /// An expression for its [`Marker`].
    pub fn marker_query(self) -> String {
        let values = [("last_step", &*self.last_step()), ("marker", self.marker())];
        fill(include_str!("state.sql").trim_end(), &values)
    }
}

/// What an installed schema says of itself.
#[derive(Debug, Default, Deserialize)]
pub struct Marker {
    step: i32,
    /// One, unless a dump left it out or a restore doubled it.
    rows: Vec<MarkerRow>,
}

#[derive(Debug, Deserialize)]
struct MarkerRow {
    #[serde(flatten)]
    format: Format,
    #[serde(default)]
    editions: Vec<String>,
    seal: Option<String>,
}

impl Marker {
    pub fn check_format(&self) -> Result<()> {
        self.rows.iter().try_for_each(|row| row.format.check())
    }

    /// Those of the shared functions that were installed, the current one last.
    pub fn editions(&self) -> &[String] {
        self.rows.first().map_or(&[], |row| &row.editions)
    }

    pub fn seal(&self) -> Option<&str> {
        self.rows.first()?.seal.as_deref()
    }
}

fn markers(database: &Database) -> impl Iterator<Item = (Schema, &Marker)> {
    let changes = database.catalog.as_ref().map(|catalog| &catalog.marker);
    Schema::BOTH
        .into_iter()
        .zip([database.jobs.as_ref(), changes])
        .filter_map(|(schema, marker)| Some((schema, marker?)))
}

fn missing_steps(database: &Database) -> impl Iterator<Item = &'static Step> {
    STEPS.iter().filter(|step| {
        markers(database)
            .any(|(schema, marker)| marker.step < step.number && !schema.part_of(step).is_empty())
    })
}

/// What is wrong with the tables of the schemas that are installed.
pub fn table_drift(database: &Database) -> Option<&'static str> {
    if missing_steps(database).next().is_some() {
        Some("Protobase's tables are in an earlier format")
    } else if markers(database).any(|(_, marker)| marker.rows.len() != 1) {
        Some("Protobase's tables lack their contents, as after a dump of the schema alone")
    } else {
        None
    }
}

/// A migration for each step that the database lacks, so that no lock outlasts its step, and then
/// the one that installs whatever else is missing.
pub fn migrations(
    schemas: &Schemas,
    database: &Database,
    installed_before: bool,
) -> Vec<Migration> {
    let mut migrations = Vec::from_iter(missing_steps(database).map(|step| {
        let up = schemas.render(&format!("{PREAMBLE}{}", step_sql(schemas, step)));
        Migration { name: step.name, up, down: NO_WAY_DOWN.into() }
    }));
    let down = match migrations.is_empty() {
        true => down(schemas, database, installed_before),
        false => NO_WAY_DOWN.into(),
    };
    migrations.push(Migration { name: "protobase_schemas", up: up(schemas), down });
    migrations
}

fn up(schemas: &Schemas) -> String {
    let steps = String::from_iter(STEPS.iter().map(|step| step_sql(schemas, step)));
    let markers = fill(include_str!("markers.sql"), &[("edition", edition())]);
    schemas.render(&[&steps, &*FUNCTIONS, SIGNATURES, REVOKE, &markers].join("\n"))
}

fn down(schemas: &Schemas, database: &Database, installed_before: bool) -> String {
    let Some(catalog) = &database.catalog else {
        // Other databases have the schemas from an earlier migration, with all that they hold.
        if installed_before {
            return KEEP.into();
        }
        let jobs = if database.has_jobs() { "" } else { "drop schema {jobs} cascade;\n" };
        return schemas.render(&format!("drop schema {{changes}} cascade;\n{jobs}"));
    };
    let editions = catalog.marker.editions();
    if editions.last().is_none_or(|last| last == edition()) {
        return KEEP.into();
    }
    let seal = format!(
        "update {{changes}}.protobase_changes set editions = {}, seal = {{changes}}.seal(null);\n",
        array(editions.iter())
    );
    let rest = schemas.render(&[SIGNATURES, REVOKE, &seal].join("\n"));
    format!("{}{rest}", definitions(database.shared_functions()))
}

/// Takes each schema through the step, unless it has had it.
fn step_sql(schemas: &Schemas, step: &Step) -> String {
    let number = step.number.to_string();
    let concerned = Schema::BOTH.into_iter().filter(|schema| !schema.part_of(step).is_empty());
    let mut blocks = Vec::new();
    if !step.locks.is_empty() {
        let done =
            Vec::from_iter(concerned.clone().map(|it| format!("{} >= {number}", it.last_step())));
        let tables = Vec::from_iter(step.locks.iter().map(|table| table.to_string()));
        let values = [
            ("prefix", schemas.changes()),
            ("tables", &array(tables.iter())),
            ("done", &done.join("\n        and ")),
        ];
        blocks.push(fill(include_str!("lock.sql"), &values));
    }
    for schema in concerned {
        let tables = schema.part_of(step).join("\n");
        let privileges = match tables.contains("create table") {
            true => fill(include_str!("privileges.sql"), &[("schema", schema.placeholder())]),
            false => String::new(),
        };
        // The first step makes the marker, which is all the record that format 1 keeps.
        let record = match step.number {
            1 => String::new(),
            _ => format!(
                "    alter table {0} alter step set default {number};\n    update {0} set step = default;\n",
                schema.marker()
            ),
        };
        let values = [
            ("schema", schema.placeholder()),
            ("last_step", &schema.last_step()),
            ("number", &number),
            ("tables", &tables),
            ("privileges", &privileges),
            ("record", &record),
        ];
        blocks.push(fill(include_str!("step.sql"), &values));
    }
    blocks.iter().map(|block| format!("do {};\n\n", quote::body(block))).collect()
}
