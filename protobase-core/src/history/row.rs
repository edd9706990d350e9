use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};
use jiff::Timestamp;

use super::Cursor;
use crate::error::{Error, Result};
use crate::log::Entry;
use crate::resource::Actor;

/// What the statements select for a [`Row`].
pub const COLUMNS: &str = include_str!("columns.sql");
pub type Columns = (
    BigInt,
    BigInt,
    BigInt,
    BigInt,
    Text,
    Text,
    Text,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Text,
    Maybe,
);
type Maybe = Nullable<Text>;

/// A row of the history table, with its times in microseconds since 1970.
#[derive(Queryable)]
pub struct Row {
    pub sequence: i64,
    transaction: i64,
    started: i64,
    pub written: i64,
    resource: String,
    operation: String,
    key: String,
    before: Option<String>,
    after: Option<String>,
    changed: Option<String>,
    actor_id: Option<String>,
    actor_roles: Option<String>,
    database_role: String,
    tenant: Option<String>,
}

impl Row {
    pub fn cursor(&self) -> Result<Cursor> {
        let written_at = Timestamp::from_microsecond(self.written).map_err(|e| self.damaged(e))?;
        Ok(Cursor { written_at, sequence: self.sequence })
    }

    /// The change in the form that the log has, which is what layouts read.
    pub fn entry(&self) -> Result<Entry<'_>> {
        self.parse().map_err(|error| self.damaged(error))
    }

    fn parse(&self) -> serde_json::Result<Entry<'_>> {
        let list = |json: &Option<String>| serde_json::from_str(json.as_deref().unwrap_or("[]"));
        let roles: Vec<String> = list(&self.actor_roles)?;
        Ok(Entry {
            sequence: self.sequence,
            resource: self.resource.as_str().into(),
            operation: serde_json::from_value(self.operation.as_str().into())?,
            key: serde_json::from_str(&self.key)?,
            before: self.before.as_deref().map(serde_json::from_str).transpose()?,
            after: self.after.as_deref().map(serde_json::from_str).transpose()?,
            changed: list(&self.changed)?,
            actor: self.actor_id.as_ref().map(|id| Actor::new(id, roles)),
            role: self.database_role.as_str().into(),
            tenant: self.tenant.clone(),
            transaction: self.transaction,
            started: self.started,
            written: self.written,
            ..Entry::default()
        })
    }

    fn damaged(&self, error: impl std::fmt::Display) -> Error {
        Error::Stored(format!("history entry {} is damaged: {error}", self.sequence))
    }
}
