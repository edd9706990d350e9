//! What [`inspect`](super::inspect) found.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::schemas::Marker;
use crate::capture::{Capture, Column, names};
use crate::resource::Descriptor;

/// All that planning and the drift check know of a database.
#[derive(Debug, Default, Deserialize)]
pub struct Database {
    /// `None` while the changes schema is missing.
    pub(super) catalog: Option<Catalog>,
    /// `None` while the jobs schema is missing.
    pub(super) jobs: Option<Marker>,
    /// The resources' tables, and every table that has a trigger of ours.
    pub(super) tables: Vec<Table>,
    /// Those of both schemas.
    pub(super) functions: Vec<Function>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Catalog {
    pub marker: Marker,
    pub resources: BTreeMap<String, Stored>,
}

/// A row of the `resources` table.
#[derive(Debug, Clone, Deserialize)]
pub struct Stored {
    pub descriptor: Descriptor,
    pub captured: bool,
    pub capture: Capture,
    pub fingerprint: String,
    pub seal: Option<String>,
    pub unscrubbed: Vec<String>,
    /// The visible columns whose name now means what was a sensitive column.
    #[serde(skip)]
    pub misnamed: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Table {
    pub schema: String,
    pub name: String,
    /// Whether its bare name means this table.
    pub visible: bool,
    /// As `pg_class.relkind`.
    pub kind: char,
    pub is_child: bool,
    pub has_children: bool,
    pub columns: Vec<TableColumn>,
    pub unique_keys: Vec<UniqueKey>,
    pub triggers: Vec<Trigger>,
    /// At every level below it.
    pub partitions: Vec<Partition>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct TableColumn {
    #[serde(flatten)]
    pub column: Column,
    pub not_null: bool,
    pub is_virtual: bool,
    /// The default, when it is the same for every row: first as SQL, then as an image value.
    pub constant: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct UniqueKey {
    pub columns: Vec<String>,
    pub deferrable: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Partition {
    pub name: String,
    pub triggers: Vec<Trigger>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Trigger {
    pub name: String,
    /// The name of its function, when that is in the changes schema.
    pub function: Option<String>,
    pub kind: i16,
    /// As `pg_trigger.tgenabled`.
    pub enabled: char,
    /// It has a condition or a list of columns, or can be deferred.
    pub restricted: bool,
    pub old_table: Option<String>,
    pub new_table: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Function {
    pub name: String,
    /// Whether it was generated for one resource.
    pub generated: bool,
    pub seal: String,
    pub definition: String,
}

impl Database {
    pub(super) fn has_jobs(&self) -> bool {
        self.jobs.is_some()
    }

    pub(super) fn stored(&self, resource: &str) -> Option<&Stored> {
        self.catalog.as_ref()?.resources.get(resource)
    }

    /// The resource's own row, unless that is retired and it is about to take over another's triggers.
    pub(super) fn predecessor(&self, resource: &Descriptor) -> Option<&Stored> {
        let own = self.stored(&resource.name);
        let taken_over = || {
            let table = self.table(resource.schema.as_deref(), &resource.table)?;
            let is_there = |stored: &&Stored| {
                let handler = Some(names::capture_function(&stored.descriptor.name));
                table.triggers.iter().any(|trigger| trigger.function == handler)
            };
            self.all_stored().find(is_there)
        };
        own.filter(|own| own.captured).or_else(taken_over).or(own)
    }

    pub(super) fn all_stored(&self) -> impl Iterator<Item = &Stored> {
        self.catalog.iter().flat_map(|catalog| catalog.resources.values())
    }

    /// Without a schema, the one that the search path finds.
    pub(super) fn table(&self, schema: Option<&str>, name: &str) -> Option<&Table> {
        let in_schema = |table: &Table| schema.map_or(table.visible, |s| s == table.schema);
        self.tables.iter().find(|table| table.name == name && in_schema(table))
    }

    /// The table that has the resource's triggers, whatever it is called by now.
    pub(super) fn table_of(&self, resource: &str) -> Option<&Table> {
        let handler = Some(names::capture_function(resource));
        self.tables.iter().find(|table| table.triggers.iter().any(|t| t.function == handler))
    }

    pub(super) fn functions_of(&self, resource: &str) -> impl Iterator<Item = &Function> {
        let names = [names::capture_function(resource), names::snapshot_function(resource)];
        self.functions.iter().filter(move |f| f.generated && names.contains(&f.name))
    }

    pub(super) fn shared_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| !function.generated)
    }
}

/// Whether these are the functions that were sealed, all of them and unedited.
pub fn is_sealed<'a>(functions: impl Iterator<Item = &'a Function>, seal: Option<&str>) -> bool {
    let mut seals: Vec<_> = functions.map(|function| function.seal.as_str()).collect();
    seals.sort_unstable();
    seal == Some(&seals.concat())
}

impl Table {
    /// Whether no two rows can be equal in these columns. Indexes do not cover a parent's children.
    pub fn is_unique(&self, columns: &[String]) -> bool {
        let covers = |key: &UniqueKey| key.columns.iter().all(|column| columns.contains(column));
        !(self.kind == 'r' && self.has_children)
            && self.unique_keys.iter().any(|key| !key.deferrable && covers(key))
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|found| found.column.name == name)
    }
}
