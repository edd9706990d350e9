//! Numbering a batch's changes and storing them.

use std::borrow::Cow;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Text};
use serde_json::value::RawValue;

use super::batch::{Batch, Writes};
use super::describe::describe;
use super::history::HistoryRows;
use super::outbox::{Address, Tid};
use crate::error::Result;
use crate::log::{Entry, Segment, TenantMove};
use crate::resource::{Actor, Descriptor, Operation};
use crate::store::catalog::Catalog;
use crate::store::time::POSTGRES_EPOCH_MICROS;
use crate::store::{Epoch, Store, WithRows};

const SEGMENT_BYTES: usize = 256 * 1024;

/// The last sequence given out, after the jump that a failover calls for.
pub fn resume_numbering(store: &Store, lease: i64, epoch: Epoch) -> Result<i64> {
    let query = (store.sql(include_str!("resume.sql")))
        .bind::<BigInt, _>(lease)
        .bind::<BigInt, _>(epoch.incarnation);
    store.run(|conn| query.rows::<BigInt>().get_result(conn))
}

/// A batch, ready to be stored.
pub struct Append {
    addresses: Vec<Address>,
    checksum: i64,
    head: i64,
    segments: Vec<Segment>,
    history: HistoryRows,
}

impl Append {
    pub fn new(batch: Batch, catalog: &Catalog, head: i64) -> Self {
        let Batch { writes, addresses, checksum, .. } = batch;
        let mut append = Self {
            addresses,
            checksum,
            head,
            segments: Vec::new(),
            history: HistoryRows::default(),
        };
        let unknown = Descriptor::default();
        let mut line = Vec::new();
        for writes in Batch::in_order(&writes) {
            let resource = catalog.resources.get(&writes.row.resource).unwrap_or(&unknown);
            append.add(writes, resource, &mut line);
        }
        append
    }

    /// The last sequence number, once this is stored.
    pub fn head(&self) -> i64 {
        self.head
    }

    fn add(&mut self, Writes { row, fold }: &Writes, resource: &Descriptor, line: &mut Vec<u8>) {
        let folded = fold.finish();
        let Some(description) = describe(&folded, resource) else { return };
        self.head += 1;
        let entry = Entry {
            sequence: self.head,
            resource: Cow::Borrowed(&row.resource),
            operation: if row.snapshot { Operation::Snapshot } else { description.operation },
            key: raw(&row.key),
            before: folded.before.map(raw),
            after: folded.after.map(raw),
            changed: description.changed,
            actor: row.actor.as_deref().and_then(Actor::from_setting),
            role: Cow::Borrowed(&row.role),
            tenant: description.tenant,
            transaction: row.transaction,
            started: row.started.0.saturating_add(POSTGRES_EPOCH_MICROS),
            written: row.written.0.saturating_add(POSTGRES_EPOCH_MICROS),
            audience: row.audience.clone(),
            write: Some(row.id),
            ..Entry::default()
        };
        if resource.history && row.audience.is_none() {
            self.history.push(&entry, TenantMove::of(&entry, resource).and_then(|it| it.from));
        }
        line.clear();
        let for_delivery = if row.snapshot { row.audience.is_some() } else { !row.quiet };
        if for_delivery {
            serde_json::to_writer(&mut *line, &entry).expect("an entry is plain data");
            line.push(b'\n');
        }
        let line = str::from_utf8(line).expect("JSON is UTF-8");
        match self.segments.last_mut() {
            Some(segment) if segment.entries.len() < SEGMENT_BYTES => {
                segment.last = self.head;
                segment.entries.push_str(line);
            }
            _ => self.segments.push(Segment {
                first: self.head,
                last: self.head,
                entries: line.into(),
            }),
        }
    }

    pub fn store(self, store: &Store, lease: i64, epoch: Epoch) -> Result<Vec<Segment>> {
        let segments = &self.segments;
        let query = (store.sql("select {changes}.append($1, $2, $3, $4, $5, $6, $7, $8"))
            .bind::<BigInt, _>(lease)
            .bind::<BigInt, _>(epoch.incarnation)
            .bind::<BigInt, _>(epoch.number)
            .bind::<Array<Tid>, _>(&self.addresses)
            .bind::<BigInt, _>(self.checksum)
            .bind::<Array<BigInt>, _>(Vec::from_iter(segments.iter().map(|segment| segment.first)))
            .bind::<Array<BigInt>, _>(Vec::from_iter(segments.iter().map(|segment| segment.last)))
            .bind::<Array<Text>, _>(Vec::from_iter(
                segments.iter().map(|segment| &*segment.entries),
            ));
        let query = self.history.bind_to(query).sql(")");
        store.run(|conn| query.execute(conn))?;
        Ok(self.segments)
    }
}

/// The text as one line of JSON. What is not JSON becomes a string, so that it cannot stop dispatch.
fn raw(json: &str) -> Cow<'_, RawValue> {
    let parsed = if json.contains('\n') {
        RawValue::from_string(json.replace('\n', " ")).map(Cow::Owned)
    } else {
        serde_json::from_str(json).map(Cow::Borrowed)
    };
    parsed.unwrap_or_else(|_| {
        Cow::Owned(serde_json::value::to_raw_value(json).expect("a string is JSON"))
    })
}
