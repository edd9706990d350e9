use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Side;
use crate::resource::{Actor, Operation};

/// A change as it is stored: a line of a log segment, and the `change` of a delivery job.
///
/// Images and `changed` go by column. The text never holds a line break. A parsed
/// entry owns its parts. A member that this build does not know stops its reader.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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
    /// The outbox id of the record's last write in the transaction. Format 1 did not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<i64>,
    /// Set on one tenant's half of a change, which only a job stores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
    /// What a later build has added and marked as safe to skip. It is kept, and never read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optional: Option<Cow<'a, RawValue>>,
}

impl Entry<'_> {
    /// The id of the change's event of this short name. It is made of what the writer stored, so it
    /// survives a second dispatch, and another database or a promoted standby never repeats it.
    pub fn event_id(&self, event: &str) -> String {
        let side = match self.side {
            None => "",
            Some(Side::Out) => "-out",
            Some(Side::In) => "-in",
        };
        match self.write {
            Some(write) => format!("evt_{:x}-{write}{side}_{event}", self.started),
            None => format!("evt_{}{side}_{event}", self.sequence),
        }
    }
}

/// For filling in the members that an entry does not have.
impl Default for Entry<'_> {
    fn default() -> Self {
        Self {
            sequence: 0,
            resource: Cow::default(),
            operation: Operation::Update,
            key: Cow::Borrowed(RawValue::NULL),
            before: None,
            after: None,
            changed: Vec::new(),
            actor: None,
            role: Cow::default(),
            tenant: None,
            transaction: 0,
            started: 0,
            written: 0,
            audience: None,
            write: None,
            side: None,
            optional: None,
        }
    }
}
