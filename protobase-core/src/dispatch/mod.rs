//! From outbox rows to numbered changes in the log and in history. Runs no user code.

mod append;
mod batch;
mod describe;
mod fold;
mod history;
mod outbox;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

#[cfg(feature = "testing")]
pub use self::{describe::describe, fold::Folded};

use self::append::Append;
use self::batch::Batch;
use self::outbox::{Outbox, Part};
use crate::error::Result;
use crate::log::Segment;
use crate::runtime::{Inbox, Lease, Pace, Purpose, Runtime};
use crate::signal::Signal;
use crate::store::Epoch;
use crate::store::catalog::Catalog;

/// What its problems are reported under.
const PART: &str = "dispatch";

pub struct Dispatcher<'a> {
    pub runtime: &'a Runtime,
    pub inbox: &'a Inbox,
    /// Raised after a commit in this process.
    pub committed: &'a Signal,
    /// Told of each stored segment, and the epoch it was made under.
    pub on_append: &'a dyn Fn(Vec<Segment>, Epoch),
}

impl Dispatcher<'_> {
    /// Works until the worker stops.
    pub fn run(&self) {
        self.runtime.whenever_leased(Purpose::Dispatch, self.inbox, |lease| {
            while !self.runtime.is_stopping() && !lease.is_lost() {
                if let Err(error) = self.drain(lease) {
                    self.runtime.setback(PART, &error);
                }
            }
        });
    }

    /// All that is known here is read anew after any error.
    fn drain(&self, lease: &Lease) -> Result<()> {
        let store = &self.runtime.store;
        let catalog = Catalog::load(store)?;
        let read_at = Instant::now();
        let mut head = append::resume_numbering(store, lease.token, catalog.epoch)?;
        let mut outbox = Outbox::new(store, lease.token);
        let mut pace = Pace::new(self.runtime.poll_interval);
        let is_over = || {
            self.runtime.is_stopping()
                || lease.is_lost()
                || self.runtime.has_ended(catalog.epoch, read_at)
        };
        while !is_over() {
            let polled_at = Instant::now();
            let batches = outbox.pending()?;
            if !batches.is_empty() {
                let several = batches.len() > 1;
                let appends = batches.into_iter().map(|parts| {
                    let append = prepare(&outbox, parts, &catalog, head)?;
                    head = append.head();
                    Ok(append)
                });
                let store = |append: Result<Append>| {
                    self.store(append?, lease, catalog.epoch)?;
                    Ok(if is_over() { Break(()) } else { Continue(()) })
                };
                each_with_one_ahead(appends, several, store)?;
                pace.saw_activity();
            }
            self.runtime.recovered(PART);
            self.committed.wait(pace.interval().saturating_sub(polled_at.elapsed()));
        }
        Ok(())
    }

    fn store(&self, append: Append, lease: &Lease, epoch: Epoch) -> Result<()> {
        let _span = tracing::debug_span!("dispatch", through = append.head()).entered();
        let segments = append.store(&self.runtime.store, lease.token, epoch)?;
        let changes: i64 = segments.iter().map(|segment| segment.last - segment.first + 1).sum();
        metrics::counter!("protobase_changes_total").increment(changes.unsigned_abs());
        (self.on_append)(segments, epoch);
        Ok(())
    }
}

fn prepare(outbox: &Outbox<'_>, parts: Vec<Part>, catalog: &Catalog, head: i64) -> Result<Append> {
    let mut batch = Batch::default();
    for part in parts {
        batch.extend(outbox.read(part)?);
    }
    Ok(Append::new(batch, catalog, head))
}

/// With `ahead`, a second thread makes the next item while this one consumes the last.
fn each_with_one_ahead<T: Send>(
    mut items: impl Iterator<Item = T> + Send,
    ahead: bool,
    mut consume: impl FnMut(T) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut consume_all = |items: &mut dyn Iterator<Item = T>| {
        for item in items {
            if consume(item)?.is_break() {
                break;
            }
        }
        Ok(())
    };
    if !ahead {
        return consume_all(&mut items);
    }
    std::thread::scope(|scope| {
        let (made, ready) = crossbeam_channel::bounded(0);
        scope.spawn(move || items.try_for_each(|item| made.send(item).ok()));
        consume_all(&mut ready.into_iter())
    })
}
