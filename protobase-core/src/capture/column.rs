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
    /// Whether values are cast to text before they become JSON.
    pub as_text: bool,
    /// The numbers in `numeric(12, 2)`. Kept for key columns only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modifiers: Vec<i32>,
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

    /// The name of its type, when that is built in and no array.
    pub fn scalar(&self) -> Option<&str> {
        (self.declared.schema == "pg_catalog" && !self.array).then_some(&self.declared.name)
    }
}

#[cfg(test)]
impl Column {
    pub fn builtin(name: &str, type_name: &str) -> Self {
        Self {
            name: name.into(),
            declared: TypeName { schema: "pg_catalog".into(), name: type_name.into() },
            base: Some(type_name.into()),
            base_schema: "pg_catalog".into(),
            array: false,
            as_text: type_name.starts_with("json"),
            modifiers: Vec::new(),
        }
    }
}
