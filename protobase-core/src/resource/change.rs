use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Actor, Resource};

/// What a transaction did to a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Operation {
    /// The record did not exist before.
    Create,
    /// At least one field changed.
    Update,
    /// The row was removed or soft deleted.
    Delete,
    /// Its soft delete field was cleared.
    Undelete,
    /// Nothing: a backfill read the record as it was.
    Snapshot,
    /// Nothing: the record's stored changes were erased. Only `<resource>.erased` has it.
    Erase,
}

impl Operation {
    /// The name in an event's JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Undelete => "undelete",
            Self::Snapshot => "snapshot",
            Self::Erase => "erase",
        }
    }
}

impl std::fmt::Display for Operation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

/// Where a write came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// Its transaction had an actor.
    Api,
    /// Any other writer.
    Database,
}

impl Source {
    pub(crate) fn of(actor: Option<&Actor>) -> Self {
        if actor.is_some() { Self::Api } else { Self::Database }
    }
}

/// What one transaction did to one record.
#[non_exhaustive]
pub struct Change<R: Resource> {
    /// What happened.
    pub operation: Operation,
    /// The record that the transaction's first write replaced. `None` for a create or a snapshot.
    pub before: Option<R::Record>,
    /// The record at commit. `None` when the row is gone.
    pub after: Option<R::Record>,
    /// The fields that differ, sensitive ones included. Empty unless there is both a before and an after.
    pub changed: Vec<String>,
    /// Who wrote, when the transaction said so.
    pub actor: Option<Actor>,
    /// Whether the transaction had an actor.
    pub source: Source,
    /// The PostgreSQL role that wrote.
    pub database_role: String,
    /// The record's tenant field, as text.
    pub tenant: Option<String>,
    /// The id of the writing transaction.
    pub transaction: u64,
    /// The change's number. A record's changes have rising numbers.
    pub sequence: u64,
    /// When the transaction started.
    pub timestamp: Timestamp,
}

impl<R: Resource> Change<R> {
    /// Whether this field is among [`changed`](Self::changed), or embeds one that is.
    pub fn has_changed(&self, field: &str) -> bool {
        is_among(field, &self.changed)
    }

    /// The record as last seen: after the change, or before it when the row is gone.
    ///
    /// # Panics
    /// If you have set both `before` and `after` to `None`.
    pub fn record(&self) -> &R::Record {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has a before or an after")
    }
}

/// Whether the field is one of these, or embeds one.
pub(super) fn is_among(field: &str, fields: &[String]) -> bool {
    let mut rests = fields.iter().filter_map(|name| name.strip_prefix(field));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

// Derives would demand `Clone` and `Debug` of the model itself.
impl<R: Resource> Clone for Change<R> {
    fn clone(&self) -> Self {
        Self {
            before: self.before.clone(),
            after: self.after.clone(),
            changed: self.changed.clone(),
            actor: self.actor.clone(),
            database_role: self.database_role.clone(),
            tenant: self.tenant.clone(),
            ..*self
        }
    }
}

impl<R: Resource> std::fmt::Debug for Change<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Change")
            .field("operation", &self.operation)
            .field("before", &self.before)
            .field("after", &self.after)
            .field("changed", &self.changed)
            .field("actor", &self.actor)
            .field("tenant", &self.tenant)
            .field("sequence", &self.sequence)
            .field("timestamp", &self.timestamp)
            .finish_non_exhaustive()
    }
}
