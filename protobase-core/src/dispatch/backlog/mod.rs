//! Cutting a backlog into batches, with statements that each handle a batch's worth of rows.
//!
//! Transactions go in the order of their last outbox ids, which is the commit order of any two that
//! wrote the same record. One that overfills a batch is cut between its records.

mod packer;
mod records;
mod snapshot;
mod transactions;

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Integer};

pub use self::packer::Work;
use self::packer::{Listed, Packer, fits_in_a_batch};
use self::records::Scope;
use self::snapshot::Snapshot;
use self::transactions::CommitOrder;
use super::outbox::{Outbox, Pending, TOO_MANY_ROWS};
use super::row::{Address, Tid, Xid8};
use super::{Outcome, Sink};
use crate::store::WithRows;

/// Gives `each` all that is pending, in the order to dispatch it in.
pub fn cut(
    outbox: &Outbox<'_>,
    drained: Option<&str>,
    pending: &Pending,
    each: Sink<'_, Work>,
) -> Outcome<()> {
    let mut packer = Packer::new(each);
    if pending.is_local {
        let drained = drained.map(Snapshot::parse).transpose()?.unwrap_or_default();
        let ended = Snapshot::parse(&pending.snapshot)?.ended_since(&drained);
        let mut order = CommitOrder::new(ended, pending.most_writers.unwrap_or_default());
        while let Some(transactions) = order.next(outbox)? {
            let mut rest = &transactions[..];
            while !rest.is_empty() {
                rest = &rest[pack_some(outbox, rest, &mut packer)?..];
            }
        }
    } else {
        records::pack(outbox, Scope::whole(outbox)?, &mut packer)?;
    }
    packer.flush()
}

/// Packs one or more of the first transactions, and returns how many.
fn pack_some(outbox: &Outbox<'_>, transactions: &[i64], packer: &mut Packer<'_>) -> Outcome<usize> {
    type Numbers = Array<BigInt>;
    let query = (outbox.store.sql("select * from {changes}.outbox_rows($1, $2, $3)"))
        .bind::<BigInt, _>(outbox.lease)
        .bind::<Array<Xid8>, _>(transactions)
        .bind::<Integer, _>(TOO_MANY_ROWS)
        .rows::<(Numbers, Array<Tid>, Numbers, Numbers)>();
    let (places, addresses, ids, sizes): (Vec<i64>, Vec<Address>, Vec<i64>, Vec<i64>) =
        outbox.run(|conn| query.get_result(conn))?;
    let rows = Vec::from_iter(Listed::zip(addresses, ids, sizes));
    let (mut start, mut packed) = (0, 0);
    for same in places.chunk_by(|a, b| a == b) {
        let (place, rows) = (same[0] as usize, &rows[start..start + same.len()]);
        start += same.len();
        if !fits_in_a_batch(rows) {
            records::pack(outbox, Scope::Transaction(transactions[place - 1]), packer)?;
        } else if start < TOO_MANY_ROWS as usize {
            packer.push(rows)?;
        } else {
            // It may have more rows. Since these fit in a batch, it is not the first.
            break;
        }
        packed = place;
    }
    Ok(if places.len() < TOO_MANY_ROWS as usize { transactions.len() } else { packed })
}
