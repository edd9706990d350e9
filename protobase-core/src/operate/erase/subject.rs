use diesel::prelude::*;
use diesel::sql_types::{Array, Text};
use serde_json::json;

use crate::error::Result;
use crate::history::RecordKey;
use crate::log::Entry;
use crate::operate::operator::{fetch, fetch_on};
use crate::resource::{Actor, Descriptor};
use crate::store::Store;
use crate::store::catalog::Catalog;

/// Takes an erased actor's place, so that its changes still have the source `api`.
const ERASED: &str = "[erased]";

/// What is being erased, as it is stored.
pub enum Subject {
    /// `resources` has every name that the record's table was captured under, the one in use first.
    Record {
        resources: Vec<String>,
        key: String,
    },
    Actor(String),
}

/// What erasing does to one stored change.
pub enum Verdict<'a> {
    Keep,
    Delete,
    Replace(Box<Entry<'a>>),
}

impl Subject {
    pub fn record(store: &Store, catalog: &Catalog, name: &str, key: &RecordKey) -> Result<Self> {
        let resource = catalog.resource(name)?;
        let key = key.stored(store, resource)?;
        let query = store.sql(include_str!("same_table.sql")).bind::<Text, _>(name);
        let mut resources: Vec<String> = fetch(store, query)?;
        // Under another key, the same value means another record.
        resources.retain(|it| catalog.resources.get(it).is_some_and(|it| same_key(it, resource)));
        Ok(Self::Record { resources, key })
    }

    /// Text that each of its entries holds, so that PostgreSQL can skip the others.
    pub fn needle(&self) -> String {
        match self {
            Self::Record { key, .. } => key.clone(),
            Self::Actor(id) => json!(id).to_string(),
        }
    }

    pub fn judge<'a>(&self, entry: Entry<'a>) -> Verdict<'a> {
        match self {
            Self::Record { resources, key }
                if entry.key.get() == key && resources.iter().any(|it| entry.resource == *it) =>
            {
                Verdict::Delete
            }
            Self::Actor(id) if entry.actor.as_ref().is_some_and(|actor| actor.id == *id) => {
                Verdict::Replace(Entry { actor: Some(Actor::with_id(ERASED)), ..entry }.into())
            }
            _ => Verdict::Keep,
        }
    }

    pub fn erase_from_outbox(&self, store: &Store, conn: &mut PgConnection) -> Result<u64> {
        let query = match self {
            Self::Record { resources, key } => store
                .sql(include_str!("outbox_record.sql"))
                .bind::<Array<Text>, _>(resources)
                .bind::<Text, _>(key),
            Self::Actor(id) => {
                // The outbox has the setting as the writer spelt it.
                let all = "select to_json(array(select distinct actor from {changes}.outbox \
                           where actor is not null))::text";
                let mut settings: Vec<String> = fetch_on(conn, store.sql(all))?;
                settings.retain(|text| Actor::from_setting(text).is_some_and(|a| a.id == *id));
                store
                    .sql("update {changes}.outbox set actor = $2 where actor = any($1)")
                    .bind::<Array<Text>, _>(settings)
                    .bind::<Text, _>(json!({ "id": ERASED, "roles": [] }).to_string())
            }
        };
        Ok(query.execute(conn)? as u64)
    }

    pub fn erase_from_history(&self, store: &Store, catalog: &Catalog) -> Result<u64> {
        let erase = |resource: &String| {
            let query = match self {
                Self::Record { resources, .. } if !resources.contains(resource) => return Ok(0),
                Self::Record { key, .. } => store
                    .sql(include_str!("history_record.sql"))
                    .bind::<Text, _>(resource)
                    .bind::<Text, _>(key),
                Self::Actor(id) => store
                    .sql(include_str!("history_actor.sql"))
                    .bind::<Text, _>(resource)
                    .bind::<Text, _>(id)
                    .bind::<Text, _>(ERASED),
            };
            store.transaction(|conn| {
                crate::history::walk_indexes(conn)?;
                Ok(query.execute(conn)? as u64)
            })
        };
        catalog.resources.keys().map(erase).sum()
    }
}

fn same_key(one: &Descriptor, other: &Descriptor) -> bool {
    let was = |resource: &Descriptor, column: &str, name: &String| {
        resource.field_of(column).is_some_and(|field| field.was.contains(name))
    };
    one.key.len() == other.key.len()
        && one.key.iter().zip(&other.key).all(|(a, b)| a == b || was(one, a, b) || was(other, b, a))
}
