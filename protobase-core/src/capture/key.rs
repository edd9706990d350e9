//! Keys from text, read by PostgreSQL so that they come out as the triggers write them.

use diesel::prelude::*;
use diesel::sql_types::Text;

use super::{Column, image};
use crate::error::{Error, Result};
use crate::store::{Schemas, quote};

/// The stored `key` of the record whose key fields a person typed as `parts`, in the key's order.
/// A record that was deleted before the key changed goes by its former key, such as `id=7`.
pub fn key_from_text(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resource: &str,
    parts: &[impl AsRef<str>],
) -> Result<String> {
    let capture = super::stored::load(conn, schemas, resource)?;
    let parts = Vec::from_iter(parts.iter().map(AsRef::as_ref));
    super::former_key::choose(conn, schemas, &capture, &parts)
}

/// The key of these columns that has these values.
pub(super) fn read(
    conn: &mut PgConnection,
    resource: &str,
    key: &[Column],
    parts: &[&str],
) -> Result<String> {
    let names: Vec<_> = key.iter().map(|column| column.name.as_str()).collect();
    if parts.len() != names.len() {
        return Err(Error::Invalid(format!(
            "the key of `{resource}` is ({}): give {} value(s), not {}",
            names.join(", "),
            names.len(),
            parts.len()
        )));
    }
    #[derive(QueryableByName)]
    struct Row {
        #[diesel(sql_type = Text)]
        key: String,
    }
    let parts: serde_json::Value = parts.iter().copied().collect();
    let query = format!("select {} as key from ({}) k", image::key(key, "k"), parse(key, "$1"));
    let query = diesel::sql_query(query).bind::<Text, _>(parts.to_string());
    super::stored::pinned(conn, |conn| match query.get_result::<Row>(conn) {
        Ok(row) => Ok(row.key),
        Err(diesel::result::Error::DatabaseError(_, cause)) => Err(Error::Invalid(format!(
            "that is no key of `{resource}` ({}): {}",
            names.join(", "),
            cause.message()
        ))),
        Err(error) => Err(error.into()),
    })
}

/// A query for the key's columns, typed, from the text of a JSON array.
pub(super) fn parse(key: &[Column], array: &str) -> String {
    let list = |item: &dyn Fn(usize, &Column) -> String| {
        key.iter().enumerate().map(|(i, c)| item(i, c)).collect::<Vec<_>>().join(", ")
    };
    // Unlike a cast, `json_to_record` refuses a value that is too long rather than cutting it.
    format!(
        "select {}\nfrom json_to_record(json_build_object({})) j ({})",
        list(&|i, c| format!("j.k{i}::{} as {}", c.declared.sql(), quote::identifier(&c.name))),
        list(&|i, _| format!("'k{i}', {array}::json -> {i}")),
        list(&|i, c| format!("k{i} {}", read_as(c))),
    )
}

fn read_as(column: &Column) -> String {
    let modifiers: Vec<_> = column.modifiers.iter().map(i32::to_string).collect();
    match column {
        Column { as_text: true, array: true, .. } => "text[]".into(),
        Column { as_text: true, .. } => "text".into(),
        _ if modifiers.is_empty() => column.declared.sql(),
        _ => format!("{}({})", column.declared.sql(), modifiers.join(", ")),
    }
}
