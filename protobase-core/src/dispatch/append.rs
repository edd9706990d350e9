//! Numbering a batch's changes and storing them.

use std::borrow::Cow;
use std::sync::LazyLock;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Nullable, Text};
use serde_json::value::RawValue;

use super::Outcome;
use super::batch::{Batch, Writes};
use super::describe::describe;
use super::fold::Folded;
use super::history::HistoryRows;
use super::outbox::{Outbox, TimeLimits};
use super::oversize::{self, LARGEST_CHANGE};
use super::row::{Row, RowSet, Tid};
use crate::error::Result;
use crate::log::{Entry, Segment, TenantMove};
use crate::resource::{Actor, Descriptor, Operation};
use crate::store::catalog::Catalog;
use crate::store::time::POSTGRES_EPOCH_MICROS;
use crate::store::{Epoch, Store, WithRows};

const SEGMENT_BYTES: usize = 256 * 1024;

/// Without the arguments for history, and without its closing parenthesis.
const CALL: &str = "select {changes}.append(lease_token => $1, seen_incarnation => $2, \
    seen_epoch => $3, rows => $4, id_sum => $5, firsts => $6, lasts => $7, lowest_writes => $8, \
    highest_writes => $9, segments => $10";

/// The last sequence given out, after the jump that a failover calls for.
pub fn resume_numbering(store: &Store, lease: i64, epoch: Epoch) -> Result<i64> {
    let query = (store.sql(include_str!("resume.sql")))
        .bind::<BigInt, _>(lease)
        .bind::<BigInt, _>(epoch.incarnation);
    store.run(|conn| query.rows::<BigInt>().get_result(conn))
}

/// A batch, ready to be stored.
pub struct Append {
    rows: RowSet,
    head: i64,
    /// Whether it is one record that overfills a batch.
    is_large: bool,
    segments: Vec<Draft>,
    history: HistoryRows,
}

/// A segment being written.
struct Draft {
    first: i64,
    last: i64,
    /// The lowest and the highest outbox id that its entries' event ids are made from.
    writes: Option<(i64, i64)>,
    entries: Vec<u8>,
}

impl Append {
    fn new(rows: RowSet, head: i64, is_large: bool) -> Self {
        Self { rows, head, is_large, segments: Vec::new(), history: HistoryRows::default() }
    }

    pub fn of_batch(rows: RowSet, batch: Batch, catalog: &Catalog, head: i64) -> Self {
        let mut append = Self::new(rows, head, false);
        for Writes { row, fold } in Batch::in_order(&batch.writes) {
            append.add(row, &fold.finish(), catalog);
        }
        append
    }

    pub fn of_large_record(
        rows: RowSet,
        last: &Row,
        folded: &Folded<'_>,
        catalog: &Catalog,
        head: i64,
    ) -> Self {
        let mut append = Self::new(rows, head, true);
        append.add(last, folded, catalog);
        append
    }

    /// The last sequence number, once this is stored.
    pub fn head(&self) -> i64 {
        self.head
    }

    fn add(&mut self, row: &Row, folded: &Folded<'_>, catalog: &Catalog) {
        static UNKNOWN: LazyLock<Descriptor> = LazyLock::new(Descriptor::default);
        let resource = catalog.resources.get(&row.resource).unwrap_or(&UNKNOWN);
        let Some(description) = describe(folded, resource) else { return };
        self.head += 1;
        let mut entry = Entry {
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
        if self.is_large && oversize::shrink(&mut entry, resource, LARGEST_CHANGE) {
            let (resource, sequence) = (&row.resource, self.head);
            tracing::error!(resource, sequence, "a change of over 1 GB lost its largest values");
        }
        if self.segments.last().is_none_or(|segment| segment.entries.len() >= SEGMENT_BYTES) {
            let (first, entries) = (self.head, Vec::new());
            self.segments.push(Draft { first, last: first, writes: None, entries });
        }
        let segment = self.segments.last_mut().expect("one was just made");
        segment.last = self.head;
        let for_delivery = if row.snapshot { row.audience.is_some() } else { !row.quiet };
        if for_delivery {
            serde_json::to_writer(&mut segment.entries, &entry).expect("an entry is plain data");
            segment.entries.push(b'\n');
            let (lowest, highest) = segment.writes.unwrap_or((row.id, row.id));
            segment.writes = Some((lowest.min(row.id), highest.max(row.id)));
        }
        if resource.history && row.audience.is_none() {
            let former_tenant = TenantMove::former_tenant(&entry, resource);
            if self.is_large {
                self.history.take_images_from(&segment.entries, &mut entry);
            }
            self.history.push(&entry, former_tenant);
        }
    }

    pub fn store(self, outbox: &Outbox<'_>) -> Outcome<Vec<Segment>> {
        let writes = self.segments.iter().map(|segment| segment.writes.unzip());
        let (lowest_writes, highest_writes): (Vec<_>, Vec<_>) = writes.unzip();
        let segments = Vec::from_iter(self.segments.into_iter().map(|draft| Segment {
            first: draft.first,
            last: draft.last,
            entries: String::from_utf8(draft.entries).expect("JSON is UTF-8"),
        }));
        let query = (outbox.store.sql(CALL))
            .bind::<BigInt, _>(outbox.lease)
            .bind::<BigInt, _>(outbox.epoch.incarnation)
            .bind::<BigInt, _>(outbox.epoch.number)
            .bind::<Array<Tid>, _>(&self.rows.addresses)
            .bind::<BigInt, _>(self.rows.checksum)
            .bind::<Array<BigInt>, _>(Vec::from_iter(segments.iter().map(|segment| segment.first)))
            .bind::<Array<BigInt>, _>(Vec::from_iter(segments.iter().map(|segment| segment.last)))
            .bind::<Array<Nullable<BigInt>>, _>(lowest_writes)
            .bind::<Array<Nullable<BigInt>>, _>(highest_writes)
            .bind::<Array<Text>, _>(Vec::from_iter(
                segments.iter().map(|segment| &*segment.entries),
            ));
        let query = self.history.bind_to(query).sql(")");
        let limits = if self.is_large { TimeLimits::Lifted } else { outbox.limits };
        Outbox { limits, ..*outbox }.run(|conn| query.execute(conn))?;
        Ok(segments)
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
