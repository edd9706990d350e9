//! Sorting a backlog's transactions by their last outbox ids, without first reading all of them.
//!
//! The outbox's index gives them by transaction id, which is nearly that order. Suppose that one which
//! is not read yet committed before some row was written. Every transaction that is read began before
//! it, so those that wrote that row or a later one were all open at its commit. Hence, once more are
//! waiting here than can be open at once, no unread transaction must precede the first of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Integer};

use crate::dispatch::Outcome;
use crate::dispatch::outbox::Outbox;
use crate::dispatch::row::Xid8;
use crate::store::WithRows;

/// The server may have allowed more connections when the backlog was written than it does now.
const LEAST_LOOKAHEAD: usize = 10_000;
/// How many transactions are read, and given out, at a time.
const STEP: usize = 2048;

pub struct CommitOrder {
    /// Transaction ids, rising.
    unread: Vec<Range<i64>>,
    /// Each transaction's last outbox id, and its own.
    waiting: BinaryHeap<Reverse<(i64, i64)>>,
    lookahead: usize,
}

impl CommitOrder {
    pub fn new(transactions: Vec<Range<i64>>, most_writers: i32) -> Self {
        let lookahead = LEAST_LOOKAHEAD.max(most_writers.unsigned_abs() as usize);
        Self { unread: transactions, waiting: BinaryHeap::new(), lookahead }
    }

    /// The ids of the next transactions.
    pub fn next(&mut self, outbox: &Outbox<'_>) -> Outcome<Option<Vec<i64>>> {
        while !self.unread.is_empty() && self.waiting.len() < self.lookahead + STEP {
            self.read(outbox)?;
        }
        let first = std::iter::from_fn(|| self.waiting.pop()).take(STEP);
        let first = Vec::from_iter(first.map(|Reverse((_, transaction))| transaction));
        Ok((!first.is_empty()).then_some(first))
    }

    fn read(&mut self, outbox: &Outbox<'_>) -> Outcome<()> {
        let query =
            (outbox.store.sql("select * from {changes}.outbox_transactions($1, $2, $3, $4)"))
                .bind::<BigInt, _>(outbox.lease)
                .bind::<Array<Xid8>, _>(Vec::from_iter(self.unread.iter().map(|ids| ids.start - 1)))
                .bind::<Array<Xid8>, _>(Vec::from_iter(self.unread.iter().map(|ids| ids.end)))
                .bind::<Integer, _>(STEP as i32)
                .rows::<(Array<BigInt>, Array<BigInt>)>();
        let (transactions, last_ids): (Vec<i64>, Vec<i64>) =
            outbox.run(|conn| query.get_result(conn))?;
        match transactions.last().filter(|_| transactions.len() >= STEP) {
            Some(last) => self.unread.retain_mut(|ids| {
                ids.start = ids.start.max(last + 1);
                ids.start < ids.end
            }),
            None => self.unread.clear(),
        }
        self.waiting.extend(last_ids.into_iter().zip(transactions).map(Reverse));
        Ok(())
    }
}
