use diesel::prelude::*;
use diesel::sql_types::{Array, Text};

use crate::capture::key::key_from_text;
use crate::error::Result;
use crate::resource::{Descriptor, Kind, Resource};
use crate::store::{Store, WithRows};

/// A record's key, as the caller gave it.
#[derive(Debug, Clone)]
pub enum RecordKey {
    /// The image value of each part.
    Encoded(Vec<String>),
    /// Each part as a person types it.
    Text(Vec<String>),
}

impl RecordKey {
    pub fn of<R: Resource>(key: &R::Key) -> Self {
        Self::Encoded(R::encode_key(key))
    }

    pub fn text(parts: &[impl AsRef<str>]) -> Self {
        Self::Text(parts.iter().map(|part| part.as_ref().into()).collect())
    }

    /// The stored keys that PostgreSQL holds equal to it, as far as history has them.
    pub fn spellings(&self, store: &Store, resource: &Descriptor) -> Result<Vec<String>> {
        let query = (store.sql("select {changes}.spellings($1, $2)"))
            .bind::<Text, _>(&resource.name)
            .bind::<Text, _>(self.stored(store, resource)?);
        store.run(|conn| query.rows::<Array<Text>>().get_result(conn))
    }

    /// The key as the triggers write it.
    pub fn stored(&self, store: &Store, resource: &Descriptor) -> Result<String> {
        let read = |parts: &[String]| {
            key_from_text(&mut *store.pool().get()?, store.schemas(), &resource.name, parts)
        };
        match self {
            Self::Text(parts) if parts.len() == 1 && resource.key.len() > 1 => {
                read(&parts[0].split(',').map(|part| part.trim().into()).collect::<Vec<_>>())
            }
            Self::Text(parts) => read(parts),
            Self::Encoded(parts) if column_has_a_say(resource) => {
                let text =
                    |json: &String| serde_json::from_str(json).unwrap_or_else(|_| json.clone());
                read(&parts.iter().map(text).collect::<Vec<_>>())
            }
            Self::Encoded(parts) => Ok(format!("[{}]", parts.join(","))),
        }
    }
}

/// A column's precision decides how such a value is written: 1.5 is `1.50` in a `numeric(9, 2)`.
fn column_has_a_say(resource: &Descriptor) -> bool {
    let fields = || resource.key.iter().filter_map(|column| resource.field_of(column));
    let rounded = [Kind::Decimal, Kind::Float, Kind::Time, Kind::Timestamp, Kind::Interval];
    fields().any(|field| rounded.contains(&field.kind)) && fields().all(|field| !field.array)
}
