//! Filling batches with groups of rows that must stay together.

use std::mem::take;

use crate::dispatch::outbox::BATCH_BYTES;
use crate::dispatch::row::{Address, RowSet};
use crate::dispatch::{Outcome, Sink};

/// A row that is not read yet.
#[derive(Clone, Copy)]
pub struct Listed {
    pub id: i64,
    pub size: u32,
    pub address: Address,
}

impl Listed {
    pub fn zip(
        addresses: Vec<Address>,
        ids: Vec<i64>,
        sizes: Vec<i64>,
    ) -> impl Iterator<Item = Self> {
        addresses.into_iter().zip(ids).zip(sizes).map(|((address, id), size)| Self {
            id,
            size: size.try_into().unwrap_or(u32::MAX),
            address,
        })
    }
}

pub enum Work {
    Batch(RowSet),
    /// A record's rows of one transaction that overfill a batch, by id, in parts of one batch or one row.
    LargeRecord(Vec<RowSet>),
}

pub fn fits_in_a_batch(rows: &[Listed]) -> bool {
    Filling::default().has_room_for(rows)
}

#[derive(Default)]
struct Filling {
    rows: RowSet,
    bytes: i64,
}

impl Filling {
    fn has_room_for(&self, rows: &[Listed]) -> bool {
        self.bytes + rows.iter().map(|row| i64::from(row.size)).sum::<i64>() <= BATCH_BYTES.into()
    }

    fn add(&mut self, row: &Listed) {
        self.rows.push(row.address, row.id);
        self.bytes += i64::from(row.size);
    }

    fn take(&mut self) -> Option<RowSet> {
        (self.bytes > 0).then(|| take(self).rows)
    }
}

pub struct Packer<'a> {
    each: Sink<'a, Work>,
    batch: Filling,
}

impl<'a> Packer<'a> {
    pub fn new(each: Sink<'a, Work>) -> Self {
        Self { each, batch: Filling::default() }
    }

    /// Takes a whole transaction that fits in a batch, or a record's rows of one, by id.
    pub fn push(&mut self, rows: &[Listed]) -> Outcome<()> {
        if !self.batch.has_room_for(rows) {
            self.flush()?;
            if !fits_in_a_batch(rows) {
                return (self.each)(Work::LargeRecord(parts(rows)));
            }
        }
        rows.iter().for_each(|row| self.batch.add(row));
        Ok(())
    }

    pub fn flush(&mut self) -> Outcome<()> {
        self.batch.take().map_or(Ok(()), |rows| (self.each)(Work::Batch(rows)))
    }
}

fn parts(rows: &[Listed]) -> Vec<RowSet> {
    let (mut parts, mut part) = (Vec::new(), Filling::default());
    for row in rows {
        if !part.has_room_for(&[*row]) {
            parts.extend(part.take());
        }
        part.add(row);
    }
    parts.extend(part.take());
    parts
}
