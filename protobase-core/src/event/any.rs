use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use super::payload::{Detail, Json};
use super::{Layout, Stored};
use crate::log::Entry;
use crate::resource::{Actor, Operation};

/// An event of any resource, as a subscription by pattern gets it.
///
/// It serializes as the body of a webhook.
#[derive(Clone)]
pub struct AnyEvent {
    pub(crate) name: Arc<str>,
    pub(crate) stored: Arc<Stored>,
}

impl AnyEvent {
    /// The id, such as `evt_647c9d3b1a2f0-1042_statusChanged`. It is the same in every retry and subscription.
    pub fn id(&self) -> String {
        self.stored.entry.event_id(&self.name[self.resource().len() + 1..])
    }

    /// The full name, such as `orders.statusChanged`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The resource's name, such as `orders`.
    pub fn resource(&self) -> &str {
        &self.stored.decoder.resource.descriptor.name
    }

    /// What happened to the record.
    pub fn operation(&self) -> Operation {
        self.stored.entry.operation
    }

    /// The change's number. A record's changes have rising numbers.
    pub fn sequence(&self) -> u64 {
        self.stored.entry.sequence.cast_unsigned()
    }

    /// When the writing transaction started.
    pub fn timestamp(&self) -> Timestamp {
        started(&self.stored.entry)
    }

    /// The record's key by field name, such as `{"id": 7}`.
    pub fn key(&self) -> serde_json::Value {
        let key = Json::of(64, |out| self.layout().write_key(&self.stored.entry, out));
        serde_json::from_str(&key).unwrap_or_default()
    }

    /// The names of the fields that changed, sensitive ones included.
    pub fn changed(&self) -> Vec<String> {
        self.layout().changed(&self.stored.entry)
    }

    /// Who wrote, when the transaction said so.
    pub fn actor(&self) -> Option<Actor> {
        self.stored.entry.actor.clone()
    }

    /// The record's tenant field, as text.
    pub fn tenant(&self) -> Option<&str> {
        self.stored.entry.tenant.as_deref()
    }

    /// The `data` of the event's JSON, with `before` and `after` by field name.
    ///
    /// # Errors
    /// When a JSON field holds what [`serde_json::Value`] cannot, such as `1e999`.
    pub fn data(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(&self.layout().data(&self.stored.entry))
    }

    /// The event as JSON, on one line.
    pub fn to_json(&self) -> String {
        self.envelope(Detail::Full)
    }

    /// The JSON whose `data` has only `resource`, `operation`, `key` and `sequence`.
    #[cfg(feature = "webhooks")]
    pub(crate) fn to_thin_json(&self) -> String {
        self.envelope(Detail::Thin)
    }

    fn envelope(&self, detail: Detail) -> String {
        let entry = &self.stored.entry;
        Json::of(self.stored.size() + 256, |out| {
            out.raw(r#"{"id":"#).value(&self.id()).raw(r#","type":"#).value(&self.name);
            out.raw(r#","timestamp":"#).value(&format_args!("{:.6}", started(entry)));
            self.layout().write_data(entry, detail, out.raw(r#","data":"#));
            out.raw("}");
        })
    }

    fn layout(&self) -> &Layout {
        &self.stored.decoder.layout
    }
}

fn started(entry: &Entry<'_>) -> Timestamp {
    Timestamp::from_microsecond(entry.started).unwrap_or_default()
}

impl Serialize for AnyEvent {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.to_json())
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl std::fmt::Debug for AnyEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_json())
    }
}
