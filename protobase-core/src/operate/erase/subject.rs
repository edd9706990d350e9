use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Nullable, Text};
use serde_json::json;

use super::notices::{Notices, Unheard};
use crate::error::{Error, Result};
use crate::history::RecordKey;
use crate::log::{Entry, Image};
use crate::operate::operator::fetch;
use crate::resource::{Actor, Descriptor, Operation};
use crate::store::catalog::Catalog;
use crate::store::{Store, WithRows};

/// Takes an erased actor's place, so that its changes still have the source `api`.
const ERASED: &str = "[erased]";

/// What is being erased, as it is stored.
pub enum Subject {
    /// `resources` has every name that the record's table was captured under, the one in use first.
    Record {
        resources: Vec<String>,
        key: String,
        /// Whether keys that are spelt otherwise can be equal to it.
        has_spellings: bool,
        /// How those resources were described when the key was read.
        described: String,
    },
    Actor(String),
}

/// What erasing does to one stored change.
pub enum Verdict<'a> {
    Keep,
    Delete,
    /// It is the notice of this erasure, or of an earlier one.
    Notice,
    Replace(Box<Entry<'a>>),
}

impl Subject {
    pub fn record(store: &Store, catalog: &Catalog, name: &str, key: &RecordKey) -> Result<Self> {
        let resource = catalog.resource(name)?;
        let query = store.sql(include_str!("same_table.sql")).bind::<Text, _>(name);
        let mut resources: Vec<String> = fetch(store, query)?;
        // Under another key, the same value means another record.
        resources.retain(|it| catalog.resources.get(it).is_some_and(|it| same_key(it, resource)));
        let query = store.sql("select ({changes}.key_reader($1) is not null)::text");
        let has_spellings = fetch(store, query.bind::<Text, _>(name))?;
        let described = store.with_connection(|conn| describe(store, conn, &resources))?;
        let key = key.stored(store, resource)?;
        Ok(Self::Record { resources, key, has_spellings, described })
    }

    /// Runs `work` while no migration can. It fails if one has changed the resource, since that can
    /// file another record under this key.
    pub fn transaction<T>(
        &self,
        store: &Store,
        work: impl FnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        store.transaction(|conn| {
            store.sql("select from {changes}.protobase_changes for share").execute(conn)?;
            self.check_unchanged(store, conn)?;
            work(conn)
        })
    }

    pub fn check_unchanged(&self, store: &Store, conn: &mut PgConnection) -> Result<()> {
        match self {
            Self::Record { resources, described, .. }
                if *described != describe(store, conn, resources)? =>
            {
                Err(Error::Invalid(
                    "a migration changed the resource while it was being erased: \
                     check the key, and erase again"
                        .into(),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Text that each of its entries holds, so that PostgreSQL can skip the others.
    pub fn needle(&self) -> String {
        match self {
            Self::Record { has_spellings: true, .. } => String::new(),
            Self::Record { key, .. } => key.clone(),
            Self::Actor(id) => json!(id).to_string(),
        }
    }

    /// A verdict for each entry.
    pub fn judge<'a>(
        &self,
        store: &Store,
        conn: &mut PgConnection,
        entries: &[Entry<'a>],
    ) -> Result<Vec<Verdict<'a>>> {
        let resources = match self {
            Self::Record { resources, .. } => resources,
            Self::Actor(id) => {
                let judge = |entry: &Entry<'a>| match &entry.actor {
                    Some(actor) if actor.id == *id => {
                        let actor = Some(Actor::with_id(ERASED));
                        Verdict::Replace(Entry { actor, ..entry.clone() }.into())
                    }
                    _ => Verdict::Keep,
                };
                return Ok(entries.iter().map(judge).collect());
            }
        };
        let is_of_table = |entry: &&Entry<'a>| resources.iter().any(|it| entry.resource == *it);
        let keys = entries.iter().filter(is_of_table).map(|entry| entry.key.get().into());
        let keys = self.own_keys(store, conn, |_| Ok(keys.collect()))?;
        let judge = |entry| match is_of_table(&entry) && keys.iter().any(|it| it == entry.key.get())
        {
            false => Verdict::Keep,
            true if entry.operation == Operation::Erase => Verdict::Notice,
            true => Verdict::Delete,
        };
        Ok(entries.iter().map(judge).collect())
    }

    /// The record's keys, as far as they are among the candidates.
    fn own_keys(
        &self,
        store: &Store,
        conn: &mut PgConnection,
        candidates: impl FnOnce(&mut PgConnection) -> QueryResult<Vec<String>>,
    ) -> Result<Vec<String>> {
        Ok(match self {
            Self::Actor(_) => Vec::new(),
            Self::Record { key, has_spellings: false, .. } => vec![key.clone()],
            Self::Record { resources, key, .. } => store
                .sql("select {changes}.equal_keys($1, $2, $3)")
                .bind::<Nullable<Text>, _>(resources.first())
                .bind::<Text, _>(key)
                .bind::<Array<Text>, _>(candidates(conn)?)
                .rows::<Array<Text>>()
                .get_result(conn)?,
        })
    }

    /// Also begins the notices, if it is a record.
    pub fn erase_from_outbox(
        &self,
        store: &Store,
        conn: &mut PgConnection,
        catalog: &Catalog,
    ) -> Result<(u64, Option<Notices>)> {
        let resources = match self {
            Self::Actor(id) => return Ok((erase_actor_from_outbox(store, conn, id)?, None)),
            Self::Record { resources, .. } => resources,
        };
        self.check_unchanged(store, conn)?;
        let notices = Notices::begin(store, conn, catalog, resources)?;
        let pending = store.sql(include_str!("outbox_keys.sql")).bind::<Array<Text>, _>(resources);
        let keys = self.own_keys(store, conn, |conn| pending.rows::<Text>().load(conn))?;
        let rows: Vec<ErasedRow> = (store.sql(include_str!("outbox_record.sql")))
            .bind::<Array<Text>, _>(resources)
            .bind::<Array<Text>, _>(keys)
            .rows::<(Text, Nullable<Text>, Nullable<Text>, Nullable<Text>, Bool)>()
            .load(conn)?;
        let tenant = |image: &String| Image::parse(image).ok()?.tenant(notices.resource());
        let unheard = rows.iter().filter(|row| row.for_delivery).map(|row| Unheard {
            key: row.key.clone(),
            tenants: row.old.iter().chain(&row.new).map(tenant).collect(),
            sequence: None,
            subscription: row.audience.clone(),
            place: None,
        });
        notices.leave(store, conn, &Vec::from_iter(unheard))?;
        Ok((rows.len() as u64, Some(notices)))
    }

    /// A record keeps its changes from the sequence `kept_from` on.
    pub fn erase_from_history(
        &self,
        store: &Store,
        catalog: &Catalog,
        kept_from: i64,
    ) -> Result<u64> {
        let erase = |resource: &String| {
            let query = match self {
                Self::Record { resources, .. } if !resources.contains(resource) => return Ok(0),
                Self::Record { key, .. } => store
                    .sql(include_str!("history_record.sql"))
                    .bind::<Text, _>(resource)
                    .bind::<Text, _>(key)
                    .bind::<BigInt, _>(kept_from),
                Self::Actor(id) => store
                    .sql(include_str!("history_actor.sql"))
                    .bind::<Text, _>(resource)
                    .bind::<Text, _>(id)
                    .bind::<Text, _>(ERASED),
            };
            self.transaction(store, |conn| {
                crate::history::walk_indexes(conn)?;
                Ok(query.execute(conn)? as u64)
            })
        };
        catalog.resources.keys().map(erase).sum()
    }
}

/// A row of `outbox_record.sql`.
#[derive(Queryable)]
struct ErasedRow {
    key: String,
    old: Option<String>,
    new: Option<String>,
    audience: Option<String>,
    for_delivery: bool,
}

fn describe(store: &Store, conn: &mut PgConnection, resources: &[String]) -> Result<String> {
    let query = store.sql(
        "select concat(array_agg((capture, descriptor) order by name)) \
         from {changes}.resources where name = any($1)",
    );
    Ok(query.bind::<Array<Text>, _>(resources).rows::<Text>().get_result(conn)?)
}

fn erase_actor_from_outbox(store: &Store, conn: &mut PgConnection, id: &str) -> Result<u64> {
    // The outbox has the setting as the writer spelt it.
    let all = store.sql("select distinct actor from {changes}.outbox where actor is not null");
    let mut settings: Vec<String> = all.rows::<Text>().load(conn)?;
    settings.retain(|text| Actor::from_setting(text).is_some_and(|actor| actor.id == id));
    let query = (store.sql("update {changes}.outbox set actor = $2 where actor = any($1)"))
        .bind::<Array<Text>, _>(settings)
        .bind::<Text, _>(json!({ "id": ERASED, "roles": [] }).to_string());
    Ok(query.execute(conn)? as u64)
}

fn same_key(one: &Descriptor, other: &Descriptor) -> bool {
    let was = |resource: &Descriptor, column: &str, name: &String| {
        resource.field_of(column).is_some_and(|field| field.was.contains(name))
    };
    one.key.len() == other.key.len()
        && one.key.iter().zip(&other.key).all(|(a, b)| a == b || was(one, a, b) || was(other, b, a))
}
