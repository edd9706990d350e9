//! Folding a record whose rows of one transaction overfill a batch.
//!
//! Folding only compares images, so it is done on their hashes. Then the two that are left are read,
//! one at a time. However many rows there are, memory holds one change.

use std::collections::HashMap;

use super::append::Append;
use super::batch::{Batch, Writes};
use super::fold::Folded;
use super::outbox::{ImagePlace, Images, Outbox};
use super::row::RowSet;
use super::{Outcome, Sink};
use crate::store::catalog::Catalog;

/// Numbers the record's net change after `head`, and sends it. There is more than one only with
/// snapshots, or for records whose hashes collide.
pub fn fold(
    outbox: &Outbox<'_>,
    parts: &[RowSet],
    catalog: &Catalog,
    head: &mut i64,
    send: Sink<'_, Append>,
) -> Outcome<()> {
    let (mut batch, mut sets, mut places) = (Batch::default(), Vec::new(), HashMap::new());
    for part in parts {
        for row in outbox.read(part, Images::Hashed)? {
            let (address, id) = (row.address, row.id);
            for (hash, is_old) in [(&row.old, true), (&row.new, false)] {
                places.extend(hash.clone().map(|hash| (hash, ImagePlace { address, id, is_old })));
            }
            let place = batch.push(row);
            sets.resize_with(batch.writes.len(), RowSet::default);
            sets[place].push(address, id);
        }
    }
    for (Writes { row, fold }, rows) in batch.writes.iter().zip(sets) {
        let folded = fold.finish();
        let read =
            |hash: Option<&str>| hash.map(|hash| outbox.read_image(places[hash])).transpose();
        let append = {
            let (before, after) = (read(folded.before)?, read(folded.after)?);
            let folded = Folded { before: before.as_deref(), after: after.as_deref(), ..folded };
            Append::of_large_record(rows, row, &folded, catalog, *head)
        };
        *head = append.head();
        send(append)?;
    }
    Ok(())
}
