//! The SQL that turns a table's writes into outbox rows. Rendering it does no I/O.

mod column;
mod fingerprint;
mod former_key;
mod function;
mod image;
pub mod key;
pub mod names;
pub mod snapshot;
mod stored;
pub mod trigger;

use serde::{Deserialize, Serialize};

pub use column::{COLUMNS, Column};
pub use fingerprint::{fingerprint, sql_fingerprint};
pub use image::{all_settings, value};
pub use stored::pinned;

use crate::store::{Schemas, fill, quote};

/// The text from which each resource's functions are made.
pub const TEMPLATES: [&str; 3] = [function::TEMPLATE, function::UPDATE_MANY, snapshot::TEMPLATE];

/// The functions that all resources share, as a template for [`Schemas::render`].
pub fn shared_functions() -> String {
    let columns = fill(include_str!("column_functions.sql"), &[("columns", COLUMNS.trim_end())]);
    format!("{columns}\n{}", include_str!("functions.sql"))
}

/// All that a resource's triggers depend on. Stored as JSON in the `resources` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capture {
    pub resource: String,
    pub schema: String,
    pub table: String,
    pub form: Form,
    /// Whether the triggers also fire in the replica role.
    pub replica: bool,
    pub key: Vec<Column>,
    /// In the struct's order, the key's included.
    pub visible: Vec<Column>,
    pub sensitive: Vec<Column>,
    /// Other columns that stored changes may have in their keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_key: Vec<String>,
    /// What a later build has added and marked as safe to skip. Any other unknown member is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<serde_json::Value>,
}

/// How often the triggers fire. Both forms give the same changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Sees every write, however it reaches the table.
    Rows,
    /// Much cheaper for bulk writes, but only fires for statements that name the table.
    Statements,
}

impl Capture {
    /// The table's qualified name, quoted.
    pub fn relation(&self) -> String {
        format!("{}.{}", quote::identifier(&self.schema), quote::identifier(&self.table))
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.visible.iter().chain(&self.sensitive)
    }

    /// The statements that create or replace the trigger function and the snapshot function.
    pub fn functions(&self, schemas: &Schemas) -> String {
        format!("{}\n{}", function::render(self, schemas), snapshot::render(self, schemas))
    }
}
