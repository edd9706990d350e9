//! Changes for programs that have no Rust model of the resource.

use std::fmt;

use jiff::Timestamp;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::page::Reader;
use crate::error::{Error, Result};
use crate::event::Layout;
use crate::log::{Entry, Image};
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
        #[derive(Deserialize)]
        struct Data {
            key: Fields,
            before: Option<Fields>,
            after: Option<Fields>,
            changed: Vec<String>,
        }
        let unreadable = |error: &dyn fmt::Display| {
            Error::Stored(format!("change {} cannot be read: {error}", entry.sequence))
        };
        let Data { key, before, after, changed } =
            serde_json::from_str(&layout.data(entry)).map_err(|error| unreadable(&error))?;
        Ok(Self {
            resource: entry.resource.to_string(),
            operation: entry.operation,
            key,
            sequence: entry.sequence.cast_unsigned(),
            before,
            after,
            changed,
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

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = Box::<RawValue>::deserialize(deserializer)?;
        let image = Image::parse(record.get()).map_err(D::Error::custom)?;
        let fields = (image.columns())
            .map(|(name, value)| Ok((name.to_owned(), RawValue::from_string(value.to_owned())?)));
        fields.collect::<serde_json::Result<_>>().map(Self).map_err(D::Error::custom)
    }
}
