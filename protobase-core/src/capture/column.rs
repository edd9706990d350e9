use serde::{Deserialize, Serialize};

use crate::store::quote;

/// A query for the columns of `relation`, an oid in scope. Migrations and triggers both read it.
pub const COLUMNS: &str = include_str!("columns.sql");

/// A column, as a row of [`COLUMNS`] describes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub declared: TypeName,
    /// The built-in type behind any domains and arrays, or `enum`. `None` for any other type.
    pub base: Option<String>,
    /// The schema of that type, which is also where its operators are.
    pub base_schema: String,
    pub array: bool,
    pub domain: bool,
    /// Whether values are cast to text before they become JSON.
    pub as_text: bool,
    /// The numbers in `numeric(12, 2)`. Kept for key columns only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modifiers: Vec<i32>,
    /// An enum's labels, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeName {
    pub schema: String,
    pub name: String,
}

impl TypeName {
    pub fn sql(&self) -> String {
        format!("{}.{}", quote::identifier(&self.schema), quote::identifier(&self.name))
    }
}

impl std::fmt::Display for TypeName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.schema != "pg_catalog" {
            write!(f, "{}.", self.schema)?;
        }
        f.write_str(&self.name)
    }
}

impl Column {
    /// This column of the row named `row`.
    pub fn of(&self, row: &str) -> String {
        format!("{row}.{}", quote::identifier(&self.name))
    }

    /// The labels that it had as `earlier`, and has no more although it is still an enum.
    pub fn lost_labels<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a String> {
        earlier.labels.iter().filter(|it| !self.labels.is_empty() && !self.labels.contains(it))
    }

    /// Its [`base`](Self::base), when it has exactly that type.
    pub fn scalar(&self) -> Option<&str> {
        self.base.as_deref().filter(|_| !self.array && !self.domain)
    }
}
