//! Grouping rows by record, where whole transactions cannot be batches.
//!
//! A transaction's last row can be of the same record as its first, so all must be listed before any is
//! dispatched. Only so many are kept in memory: beyond that, each scan takes a share of the records.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Integer, Nullable};

use super::packer::{Listed, Packer};
use crate::dispatch::Outcome;
use crate::dispatch::outbox::{Outbox, TOO_MANY_ROWS};
use crate::dispatch::row::{Address, Tid, Xid8};
use crate::store::WithRows;

/// 100 MB of memory.
const MOST_KEPT: usize = 2_500_000;
/// The end of the records' hashes.
const HASHES: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub enum Scope {
    Transaction(i64),
    /// Every record's writes, as far as those of a transaction end by this outbox id. That goes by no
    /// transaction id, so it also holds for rows that were restored from another server.
    UpTo(i64),
}

impl Scope {
    /// All that has committed by now. What must precede any of it is then committed too.
    pub fn whole(outbox: &Outbox<'_>) -> Outcome<Self> {
        let mut highest = 0;
        scan(outbox, None, |keyed| highest = keyed.row.id.max(highest))?;
        Ok(Self::UpTo(highest))
    }
}

pub fn pack(outbox: &Outbox<'_>, scope: Scope, packer: &mut Packer<'_>) -> Outcome<()> {
    let (transaction, highest) = match scope {
        Scope::Transaction(id) => (Some(id), i64::MAX),
        Scope::UpTo(highest) => (None, highest),
    };
    let mut start = 0;
    while start < HASHES {
        let mut share = Share::new(start, MOST_KEPT);
        scan(outbox, transaction, |keyed| share.offer(keyed))?;
        start = share.hashes.end;
        share.each_group(highest, |rows| packer.push(rows))?;
    }
    Ok(())
}

struct Keyed {
    row: Listed,
    /// A hash. Records that share it merely stay together.
    record: u32,
    /// Equal for the rows of a transaction: first a hash of it, later the last id of the record's.
    group: i64,
}

fn scan(outbox: &Outbox<'_>, only: Option<i64>, mut each: impl FnMut(Keyed)) -> Outcome<()> {
    type Numbers = Array<BigInt>;
    type Page = (i64, Vec<i64>, Vec<i64>, Vec<i32>, Vec<Address>, Vec<i64>, Vec<i64>);
    let hasher = RandomState::new();
    let (mut after, mut through) = ((only.unwrap_or(0), i64::MIN), only);
    loop {
        let query =
            (outbox.store.sql("select * from {changes}.outbox_records($1, $2, $3, $4, $5)"))
                .bind::<BigInt, _>(outbox.lease)
                .bind::<Xid8, _>(after.0)
                .bind::<BigInt, _>(after.1)
                .bind::<Nullable<Xid8>, _>(through)
                .bind::<Integer, _>(TOO_MANY_ROWS)
                .rows::<(BigInt, Numbers, Numbers, Array<Integer>, Array<Tid>, Numbers, Numbers)>();
        let (last, transactions, starts, records, addresses, ids, sizes): Page =
            outbox.run(|conn| query.get_result(conn))?;
        through = Some(last);
        for (place, row) in Listed::zip(addresses, ids, sizes).enumerate() {
            after = (transactions[place], row.id);
            // Transaction ids repeat after a restore.
            let group =
                only.unwrap_or_else(|| hasher.hash_one((after.0, starts[place])).cast_signed());
            each(Keyed { row, record: records[place].cast_unsigned(), group });
        }
        if records.len() < TOO_MANY_ROWS as usize {
            return Ok(());
        }
    }
}

/// The rows of a range of records, which narrows whenever they get too many.
struct Share {
    hashes: Range<u64>,
    rows: Vec<Keyed>,
    most: usize,
}

impl Share {
    fn new(start: u64, most: usize) -> Self {
        Self { hashes: start..HASHES, rows: Vec::new(), most }
    }

    fn offer(&mut self, keyed: Keyed) {
        let Self { hashes, rows, most } = self;
        if hashes.contains(&keyed.record.into()) {
            rows.push(keyed);
        }
        while rows.len() > *most && hashes.end - hashes.start > 1 {
            hashes.end -= (hashes.end - hashes.start).div_ceil(4);
            rows.retain(|keyed| hashes.contains(&keyed.record.into()));
        }
    }

    /// Each record's rows of each transaction, by their last ids, up to `highest`. A record is written
    /// again only after that transaction commits, so this is its commit order.
    fn each_group(
        mut self,
        highest: i64,
        mut each: impl FnMut(&[Listed]) -> Outcome<()>,
    ) -> Outcome<()> {
        let identity = |keyed: &Keyed| (keyed.record, keyed.group);
        self.rows.sort_unstable_by_key(identity);
        for group in self.rows.chunk_by_mut(|a, b| identity(a) == identity(b)) {
            let last = group.iter().map(|keyed| keyed.row.id).max().unwrap_or_default();
            group.iter_mut().for_each(|keyed| keyed.group = last);
        }
        self.rows.retain(|keyed| keyed.group <= highest);
        self.rows.sort_unstable_by_key(|keyed| (keyed.group, keyed.row.id));
        let mut rows = Vec::new();
        self.rows.chunk_by(|a, b| a.group == b.group).try_for_each(|group| {
            rows.clear();
            rows.extend(group.iter().map(|keyed| keyed.row));
            each(&rows)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The groups' ids, scan after scan. A row is its record and its transaction; its id is its place.
    fn groups(rows: &[(u32, i64)], most: usize, highest: i64) -> Vec<Vec<i64>> {
        let (mut groups, mut start) = (Vec::new(), 0);
        while start < HASHES {
            let mut share = Share::new(start, most);
            for (id, &(record, group)) in (0..).zip(rows) {
                let row = Listed { id, size: 1, address: Address::default() };
                share.offer(Keyed { row, record, group });
            }
            assert!(share.rows.len() <= most || share.hashes.end == start + 1);
            start = share.hashes.end;
            let noted = share.each_group(highest, |rows| {
                groups.push(rows.iter().map(|row| row.id).collect());
                Ok(())
            });
            assert!(noted.is_ok());
        }
        groups
    }

    const ROWS: [(u32, i64); 7] =
        [(u32::MAX, 9), (0, 9), (7, 9), (u32::MAX, 9), (u32::MAX, 2), (0, 2), (u32::MAX, 2)];

    #[test]
    fn groups_go_by_their_last_ids_and_are_never_cut() {
        assert_eq!(groups(&ROWS, 9, 9), [&[1][..], &[2], &[0, 3], &[5], &[4, 6]]);
        assert_eq!(groups(&ROWS, 9, 5), [&[1][..], &[2], &[0, 3], &[5]]);
    }

    #[test]
    fn several_scans_give_each_row_once_and_keep_each_records_order() {
        assert_eq!(groups(&ROWS, 2, 9), [&[1][..], &[5], &[2], &[0, 3], &[4, 6]]);
    }
}
