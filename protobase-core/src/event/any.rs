use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use super::payload::json;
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

#[derive(Serialize)]
struct Envelope<'a> {
    id: String,
    #[serde(rename = "type")]
    name: &'a str,
    timestamp: String,
    data: Box<RawValue>,
}

impl AnyEvent {
    /// The id, such as `evt_1042_statusChanged`. It is the same in every retry and subscription.
    pub fn id(&self) -> String {
        format!("evt_{}_{}", self.stored.sequence, &self.name[self.resource().len() + 1..])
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
        self.stored.operation
    }

    /// The change's number. A record's changes have rising numbers.
    pub fn sequence(&self) -> u64 {
        self.stored.sequence.cast_unsigned()
    }

    /// When the writing transaction started.
    pub fn timestamp(&self) -> Timestamp {
        started(&self.stored.entry())
    }

    /// The record's key by field name, such as `{"id": 7}`.
    pub fn key(&self) -> serde_json::Value {
        let key = self.layout().key_json(&self.stored.entry());
        serde_json::from_str(key.get()).unwrap_or_default()
    }

    /// The names of the fields that changed, sensitive ones included.
    pub fn changed(&self) -> Vec<String> {
        self.layout().changed(&self.stored.entry())
    }

    /// Who wrote, when the transaction said so.
    pub fn actor(&self) -> Option<Actor> {
        self.stored.entry().actor
    }

    /// The record's tenant field, as text.
    pub fn tenant(&self) -> Option<&str> {
        self.stored.tenant.as_deref()
    }

    /// The `data` of the event's JSON, with `before` and `after` by field name.
    ///
    /// # Errors
    /// When a JSON field holds what [`serde_json::Value`] cannot, such as `1e999`.
    pub fn data(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(self.layout().data(&self.stored.entry()).get())
    }

    /// The event as JSON, on one line.
    pub fn to_json(&self) -> String {
        Box::<str>::from(json(self)).into()
    }

    /// The JSON whose `data` has only `resource`, `operation`, `key` and `sequence`.
    #[cfg(feature = "webhooks")]
    pub(crate) fn to_thin_json(&self) -> String {
        Box::<str>::from(json(&self.envelope(Layout::thin_data))).into()
    }

    fn envelope(&self, data: fn(&Layout, &Entry<'_>) -> Box<RawValue>) -> Envelope<'_> {
        let entry = self.stored.entry();
        let timestamp = format!("{:.6}", started(&entry));
        Envelope { id: self.id(), name: &self.name, timestamp, data: data(self.layout(), &entry) }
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
        self.envelope(Layout::data).serialize(serializer)
    }
}

impl std::fmt::Debug for AnyEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_json())
    }
}
