//! Naming a record that a change of key left under its former key, as `[{"id":7}]`.

use diesel::prelude::*;
use diesel::sql_types::{Bool, Text};
use serde_json::value::RawValue;

use super::{Capture, Column, key};
use crate::error::{Error, Result};
use crate::store::{Schemas, WithRows};

/// The stored key that `parts` mean. A former key is only ever chosen when changes are filed under
/// it, so that erasing by the former key of a record that has a new one does not seem to succeed.
pub fn choose(
    conn: &mut PgConnection,
    schemas: &Schemas,
    capture: &Capture,
    parts: &[&str],
) -> Result<String> {
    let resource = &capture.resource;
    let current = key::read(conn, resource, &capture.key, parts);
    let former_keys = former_keys(conn, schemas, resource)?;
    if former_keys.is_empty() {
        return current;
    }
    let is_filed = |conn: &mut PgConnection, key: &str, thoroughly: bool| {
        let query = diesel::sql_query(schemas.render(include_str!("is_filed.sql")));
        let query = query.bind::<Text, _>(resource).bind::<Text, _>(key);
        query.bind::<Bool, _>(thoroughly).rows::<Bool>().get_result::<bool>(conn)
    };
    let explicit =
        named(&capture.key, parts).map(|it| key::read(conn, resource, &capture.key, &it));
    if let Some(Ok(key)) = explicit {
        return Ok(key);
    }
    let mut names_former = false;
    for columns in former_keys {
        let values = named(&columns, parts);
        let Some(former) = read(conn, resource, &columns, values.as_deref().unwrap_or(parts))?
        else {
            continue;
        };
        names_former |= values.is_some();
        let Some(current) = current.as_ref().ok().filter(|_| values.is_none()) else {
            if is_filed(conn, &former, true)? {
                return Ok(former);
            }
            continue;
        };
        if is_filed(conn, &former, false)? && !is_filed(conn, current, false)? {
            return Err(Error::Invalid(format!(
                "the key of `{resource}` has changed, and that was the key of a record from \
                 before: write `{}` for that one, or `{}` for today's",
                spelt(&columns, parts),
                spelt(&capture.key, parts),
            )));
        }
    }
    if names_former {
        return Err(Error::Invalid(format!(
            "nothing of `{resource}` is filed under the former key `{}`: a record that could be \
             given the new key goes by that",
            parts.join(" ")
        )));
    }
    current
}

/// The keys that the resource's table has had.
fn former_keys(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resource: &str,
) -> Result<Vec<Vec<Column>>> {
    let query = schemas.render("select former_keys::text from {changes}.resources where name = $1");
    let json: String =
        diesel::sql_query(query).bind::<Text, _>(resource).rows::<Text>().get_result(conn)?;
    serde_json::from_str(&json)
        .map_err(|error| Error::Stored(format!("the table of resources is damaged: {error}")))
}

/// The values, if each part is written as `column=value`.
fn named<'a>(key: &[Column], parts: &[&'a str]) -> Option<Vec<&'a str>> {
    let value = |(column, part): (&Column, &&'a str)| {
        part.strip_prefix(&column.name).and_then(|rest| rest.strip_prefix('='))
    };
    (key.len() == parts.len()).then(|| key.iter().zip(parts).map(value).collect())?
}

fn spelt(key: &[Column], parts: &[&str]) -> String {
    let parts = key.iter().zip(parts).map(|(column, part)| format!("{}={part}", column.name));
    Vec::from_iter(parts).join(" ")
}

/// The stored form of a former key, unless the values do not fit it.
fn read(
    conn: &mut PgConnection,
    resource: &str,
    columns: &[Column],
    parts: &[&str],
) -> Result<Option<String>> {
    let key = match key::read(conn, resource, &Vec::from_iter(columns.iter().map(built_in)), parts)
    {
        Err(Error::Invalid(_)) => return Ok(None),
        key => key?,
    };
    let values: Vec<&RawValue> = serde_json::from_str(&key).unwrap_or_default();
    let members = columns.iter().zip(values);
    let members = members.map(|(it, value)| format!("{}:{value}", serde_json::json!(it.name)));
    Ok(Some(format!("[{{{}}}]", Vec::from_iter(members).join(","))))
}

/// The column with a type that cannot have been dropped since, and gives the same image values.
fn built_in(column: &Column) -> Column {
    let base = column.base.as_deref().filter(|base| *base != "enum" && !column.as_text);
    let name = format!("{}{}", if column.array { "_" } else { "" }, base.unwrap_or("text"));
    let declared = super::column::TypeName { schema: "pg_catalog".into(), name };
    Column { declared, as_text: false, domain: false, ..column.clone() }
}
