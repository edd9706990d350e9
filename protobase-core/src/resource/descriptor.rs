use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::field::Kind;

/// A resource as data. Stored as JSON in the `resources` table, so its shape is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Descriptor {
    /// The prefix of its events, such as `orders`.
    pub name: String,
    /// The struct, such as `Order`.
    pub model: String,
    /// The table's schema, when `table!` names one.
    pub schema: Option<String>,
    pub table: String,
    /// The key's columns, in the table's key order.
    pub key: Vec<String>,
    /// The captured fields in the struct's order, sensitive ones included.
    pub fields: Vec<FieldDescriptor>,
    /// Event names without the prefix, as declared.
    pub events: Vec<String>,
    pub history: bool,
    /// The column whose being set, or true, means deleted.
    pub soft_delete: Option<String>,
    /// The tenant's column.
    pub tenant: Option<String>,
    /// `capture = "rows"`: row triggers even on an ordinary table.
    pub row_triggers: bool,
    /// `replica`: also capture under `session_replication_role = replica`.
    pub replica: bool,
    /// What a later build has added and marked as safe to skip. Any other unknown member is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optional: Option<serde_json::Value>,
}

/// A field of a [`Descriptor`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldDescriptor {
    pub name: String,
    pub column: String,
    /// Of the elements, for an array. [`Kind::Other`] for a sensitive field.
    pub kind: Kind,
    pub array: bool,
    pub nullable: bool,
    pub sensitive: bool,
    /// The image value, as JSON text, for images that are older than the field.
    pub default: Option<String>,
    /// Earlier names of the column.
    pub was: Vec<String>,
    /// For an enum, or an array of one: today's label, by each earlier label.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_labels: BTreeMap<String, String>,
    /// When a migration last changed what the field can hold, in microseconds since 1970. Each
    /// database sets its own. A value from before then may be cast or replaced in order to be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub altered_at: Option<i64>,
    /// As [`Descriptor::optional`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optional: Option<serde_json::Value>,
}

impl FieldDescriptor {
    /// Whether this is, or was, its column's name.
    pub fn goes_by(&self, column: &str) -> bool {
        self.column == column || self.was.iter().any(|name| name == column)
    }
}

impl Descriptor {
    /// The fields whose values are captured.
    pub fn visible(&self) -> impl Iterator<Item = &FieldDescriptor> {
        self.fields.iter().filter(|field| !field.sensitive)
    }

    pub fn field_of(&self, column: &str) -> Option<&FieldDescriptor> {
        self.fields.iter().find(|field| field.column == column)
    }

    pub fn needs_triggers(&self) -> bool {
        self.history || !self.events.is_empty()
    }
}
