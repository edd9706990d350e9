//! Sorting a batch's rows by transaction and record.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::fold::Fold;
use super::row::Row;

/// One record's writes in one transaction.
pub struct Writes {
    /// The last of them, without its images. Its actor is the last that was set.
    pub row: Row,
    pub fold: Fold,
}

#[derive(Default)]
pub struct Batch {
    /// In the order of their first rows.
    pub writes: Vec<Writes>,
    /// Places in `writes`, by the hash of what identifies them. A collision takes the next hash.
    places: HashMap<u64, usize>,
    hasher: RandomState,
}

/// Transaction ids repeat after a restore, and snapshots never merge.
fn identity(row: &Row) -> (i64, i64, &str, &str, Option<i64>) {
    (row.transaction, row.started.0, &row.resource, &row.key, row.snapshot.then_some(row.id))
}

impl Batch {
    /// Takes rows by id.
    pub fn of(rows: Vec<Row>) -> Self {
        let mut batch = Self::default();
        batch.writes.reserve(rows.len());
        batch.places.reserve(rows.len());
        for row in rows {
            batch.push(row);
        }
        batch
    }

    /// Returns the place in `writes` that the row went to.
    pub fn push(&mut self, mut row: Row) -> usize {
        let place = self.place_of(&row);
        if let Some(writes) = self.writes.get_mut(place) {
            writes.fold.push(&mut row);
            row.quiet &= writes.row.quiet;
            row.actor = row.actor.or(writes.row.actor.take());
            writes.row = row;
        } else {
            let mut fold = Fold::default();
            fold.push(&mut row);
            self.writes.push(Writes { row, fold });
        }
        place
    }

    fn place_of(&mut self, row: &Row) -> usize {
        let mut hash = self.hasher.hash_one(identity(row));
        loop {
            let place = *self.places.entry(hash).or_insert(self.writes.len());
            if self.writes.get(place).is_none_or(|writes| identity(&writes.row) == identity(row)) {
                return place;
            }
            hash = hash.wrapping_add(1);
        }
    }

    /// Transaction by transaction. A writer of a record waits for the previous one's commit, so
    /// the transactions' last ids give each record's commit order.
    pub fn in_order(writes: &[Writes]) -> Vec<&Writes> {
        let transaction = |writes: &Writes| (writes.row.transaction, writes.row.started.0);
        let mut last_ids = HashMap::new();
        for writes in writes {
            let last = last_ids.entry(transaction(writes)).or_insert(0);
            *last = writes.row.id.max(*last);
        }
        let mut ordered: Vec<&Writes> = writes.iter().collect();
        ordered.sort_by_cached_key(|writes| last_ids[&transaction(writes)]);
        ordered
    }
}
