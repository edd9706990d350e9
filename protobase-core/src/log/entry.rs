use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::resource::{Actor, Operation};

/// A change as it is stored: a line of a log segment, and the `change` of a delivery job.
///
/// Images and `changed` go by column. The text never holds a line break. A parsed
/// entry owns its parts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry<'a> {
    pub sequence: i64,
    pub resource: Cow<'a, str>,
    pub operation: Operation,
    /// An array of image values.
    pub key: Cow<'a, RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Cow<'a, RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Cow<'a, RawValue>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    pub role: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    pub transaction: i64,
    /// When the transaction started, in microseconds since 1970.
    pub started: i64,
    /// The clock time of the record's last write in it, likewise.
    pub written: i64,
    /// The one subscription that a snapshot is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}
