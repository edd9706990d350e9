//! Changes for programs that have no Rust model of the resource.

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::page::Reader;
use crate::error::{Error, Result};
use crate::event::{Layout, Values, shown};
use crate::log::Entry;
use crate::resource::{Actor, Descriptor, Operation, Source};

/// A [`Change`](crate::Change) of any resource. It serializes as an event's `data`, with
/// `database_role` and `timestamp` added.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RawChange {
    /// The resource's name.
    pub resource: String,
    /// What happened.
    pub operation: Operation,
    /// The record's key.
    pub key: Fields,
    /// The change's number.
    #[serde(serialize_with = "as_text")]
    pub sequence: u64,
    /// The record that the transaction's first write replaced. `None` for a create or a snapshot.
    pub before: Option<Fields>,
    /// The record at commit. `None` when the row is gone.
    pub after: Option<Fields>,
    /// The fields that differ, sensitive ones included.
    pub changed: Vec<String>,
    /// Who wrote, when the transaction said so.
    pub actor: Option<Actor>,
    /// Whether the transaction had an actor.
    pub source: Source,
    /// The record's tenant field, as text.
    pub tenant: Option<String>,
    /// The id of the writing transaction.
    #[serde(serialize_with = "as_text")]
    pub transaction: u64,
    /// The PostgreSQL role that wrote.
    pub database_role: String,
    /// When the transaction started.
    pub timestamp: Timestamp,
}

impl RawChange {
    pub(crate) fn reader(stored: &Descriptor) -> Reader<Self> {
        let layout = Layout::new(stored, Some(stored));
        Box::new(move |entry| Self::read(&layout, entry))
    }

    fn read(layout: &Layout, entry: &Entry<'_>) -> Result<Self> {
        let unreadable = |error: &dyn fmt::Display| {
            Error::Stored(format!("change {} cannot be read: {error}", entry.sequence))
        };
        let record = |image: Option<&RawValue>| {
            let fields = image.map(|image| layout.with_record(image, Fields::of));
            fields.transpose().map_err(|error| unreadable(&error))
        };
        Ok(Self {
            resource: entry.resource.to_string(),
            operation: entry.operation,
            key: layout.with_key(entry, Fields::of).map_err(|error| unreadable(&error))?,
            sequence: entry.sequence.cast_unsigned(),
            before: record(entry.before.as_deref())?,
            after: record(entry.after.as_deref())?,
            changed: layout.changed(entry),
            actor: entry.actor.clone(),
            source: Source::of(entry.actor.as_ref()),
            tenant: entry.tenant.clone(),
            transaction: entry.transaction.cast_unsigned(),
            database_role: entry.role.to_string(),
            timestamp: Timestamp::from_microsecond(entry.started).map_err(|e| unreadable(&e))?,
        })
    }
}

fn as_text<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

/// A record's fields in the model's order. Each value is JSON text, so no digit is lost.
#[derive(Debug, Clone)]
pub struct Fields(Vec<(String, Box<RawValue>)>);

impl Fields {
    fn of(values: Values<'_, '_>) -> serde_json::Result<Self> {
        let fields = values.map(|(field, value)| {
            Ok((field.name.clone(), RawValue::from_string(shown(field, value))?))
        });
        fields.collect::<serde_json::Result<_>>().map(Self)
    }

    /// The JSON of a field's value.
    pub fn get(&self, field: &str) -> Option<&str> {
        self.iter().find_map(|(name, value)| (name == field).then_some(value))
    }

    /// Each field's name, and the JSON of its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.get()))
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}
