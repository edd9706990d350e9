//! Telling subscribers of a record whose changes were erased before they got them.
//!
//! A notice is a delivery job, so its key goes when it is delivered. It is stored in the transaction
//! that erases those changes, and held back until all are gone, so that none can follow it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Text};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::deliver::Payload;
use crate::error::{Error, Result};
use crate::event::{ERASED, record_hash};
use crate::log::{Entry, TenantMove};
use crate::resource::{Descriptor, Operation};
use crate::store::catalog::Catalog;
use crate::store::{Store, WithRows};

/// An erased change that some subscriptions may not have heard of.
pub struct Unheard {
    pub key: String,
    /// Whom it concerns: the record's tenant, after the one that it left if it moved.
    pub tenants: Vec<Option<String>>,
    /// Subscriptions whose cursor has reached it have heard. `None` if none has.
    pub sequence: Option<i64>,
    /// The only subscription that it was for.
    pub subscription: Option<String>,
    /// The id of its deleted job. The notice takes that place, ahead of the record's new changes.
    pub place: Option<i64>,
}

/// Leaves the notices of one erasure.
pub struct Notices {
    /// The names that the record's table was captured under.
    resources: Vec<String>,
    resource: Descriptor,
    origin: String,
    /// Above that of every erased change.
    sequence: i64,
    /// Microseconds since 1970.
    time: i64,
}

#[derive(Serialize)]
struct NoticeRow<'a> {
    record: i64,
    tenant: Option<&'a str>,
    sequence: Option<i64>,
    subscription: Option<&'a str>,
    place: Option<i64>,
    number: i64,
    payload: String,
}

impl Notices {
    /// Takes a sequence from the log, so the transaction must have fenced the dispatcher off.
    pub fn begin(
        store: &Store,
        conn: &mut PgConnection,
        catalog: &Catalog,
        resources: &[String],
    ) -> Result<Self> {
        let resource = catalog.resource(resources.first().map_or("", String::as_str))?.clone();
        let query = store.sql(include_str!("take_sequence.sql")).rows::<(BigInt, BigInt)>();
        let (sequence, time) = query.get_result(conn)?;
        let origin = catalog.origin(&resource.name).into();
        Ok(Self { resources: resources.into(), resource, origin, sequence, time })
    }

    pub fn resource(&self) -> &Descriptor {
        &self.resource
    }

    /// Whether the change was dispatched after the erasure began, and so stays.
    pub fn precede(&self, entry: &Entry<'_>) -> bool {
        self.sequence < entry.sequence
    }

    pub fn sequence(&self) -> i64 {
        self.sequence
    }

    /// An entry of the log, or with `job_of` one that was waiting as that subscription's job.
    pub fn unheard(&self, entry: &Entry<'_>, job_of: Option<&str>) -> Unheard {
        let left = TenantMove::former_tenant(entry, &self.resource).map(Some);
        Unheard {
            key: entry.key.get().into(),
            tenants: left.into_iter().chain([entry.tenant.clone()]).collect(),
            sequence: job_of.is_none().then_some(entry.sequence),
            subscription: job_of.map(String::from).or(entry.audience.clone()),
            place: None,
        }
    }

    /// Gives a notice to each subscription that lacks one of these changes and has none yet for
    /// its key and tenant. Returns the new jobs' ids.
    pub fn leave(
        &self,
        store: &Store,
        conn: &mut PgConnection,
        changes: &[Unheard],
    ) -> Result<Vec<i64>> {
        if changes.is_empty() || self.resource.events.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = Vec::new();
        for change in changes {
            let mut place = change.place;
            for tenant in change.tenants.iter().rev() {
                rows.push(NoticeRow {
                    record: record_hash(&self.origin, &change.key).cast_signed(),
                    tenant: tenant.as_deref(),
                    sequence: change.sequence,
                    subscription: change.subscription.as_deref(),
                    place: place.take(),
                    number: number(&change.key, tenant.as_deref()),
                    payload: self.payload(&change.key, tenant.clone())?,
                });
            }
        }
        let query = (store.sql(include_str!("leave_notices.sql")))
            .bind::<Array<Text>, _>(&self.resources)
            .bind::<Text, _>(serde_json::json!(rows).to_string());
        Ok(query.rows::<BigInt>().load(conn)?)
    }

    pub fn payload(&self, key: &str, tenant: Option<String>) -> Result<String> {
        let damaged = |_| Error::Stored("erasing stopped at a stored key that is damaged".into());
        let change = Entry {
            sequence: self.sequence,
            resource: Cow::Borrowed(&self.resource.name),
            operation: Operation::Erase,
            key: Cow::Borrowed(serde_json::from_str::<&RawValue>(key).map_err(damaged)?),
            write: Some(number(key, tenant.as_deref())),
            tenant,
            started: self.time,
            written: self.time,
            ..Entry::default()
        };
        let event = Some(format!("{}.{ERASED}", self.resource.name));
        serde_json::to_string(&Payload { event, change: Cow::Owned(change) }).map_err(damaged)
    }
}

/// Tells the notices of one erasure apart, in their ids too.
fn number(key: &str, tenant: Option<&str>) -> i64 {
    (record_hash(key, &serde_json::json!(tenant).to_string()) >> 1).cast_signed()
}

/// Makes the notices due that were held back.
pub fn release(store: &Store, conn: &mut PgConnection, jobs: &BTreeSet<i64>) -> Result<()> {
    let query = "update {jobs}.jobs set run_at = statement_timestamp() where id = any ($1) and attempts = 0";
    store.sql(query).bind::<Array<BigInt>, _>(Vec::from_iter(jobs)).execute(conn)?;
    Ok(())
}
