//! From outbox rows to numbered changes in the log and in history. Runs no user code.

mod append;
mod batch;
mod describe;
mod fold;
mod history;
mod outbox;

use std::time::Instant;

#[cfg(feature = "testing")]
pub use self::{describe::describe, fold::Folded};

use self::append::Append;
use self::batch::Batch;
use self::outbox::{Outbox, Part};
use crate::error::Result;
use crate::log::Segment;
use crate::runtime::{Inbox, Lease, Pace, Runtime};
use crate::signal::Signal;
use crate::store::catalog::Catalog;

/// The name of the lease. One dispatcher works at a time.
pub const LEASE: &str = "dispatch";

pub struct Dispatcher<'a> {
    pub runtime: &'a Runtime,
    pub inbox: &'a Inbox,
    /// Raised after a commit in this process.
    pub committed: &'a Signal,
    /// Told of each stored segment, and the epoch it was made under.
    pub on_append: &'a dyn Fn(Vec<Segment>, i64),
}

impl Dispatcher<'_> {
    /// Works until the worker stops.
    pub fn run(&self) {
        self.runtime.whenever_leased(LEASE, self.inbox, |lease| {
            while !self.runtime.is_stopping() && !lease.is_lost() {
                if let Err(error) = self.drain(lease) {
                    self.runtime.setback(LEASE, &error);
                }
            }
        });
    }

    /// All that is known here is read anew after any error.
    fn drain(&self, lease: &Lease) -> Result<()> {
        let store = &self.runtime.store;
        let catalog = Catalog::load(store)?;
        let mut head = Segment::head(store)?;
        let mut outbox = Outbox::new(store, lease.token);
        let mut pace = Pace::new(self.runtime.poll_interval);
        let is_over = || {
            self.runtime.is_stopping() || lease.is_lost() || self.runtime.epoch() > catalog.epoch
        };
        while !is_over() {
            let polled_at = Instant::now();
            for parts in outbox.pending()? {
                if is_over() {
                    return Ok(());
                }
                head = self.dispatch(&outbox, parts, &catalog, lease, head)?;
                pace.saw_activity();
            }
            self.runtime.recovered(LEASE);
            self.committed.wait(pace.interval().saturating_sub(polled_at.elapsed()));
        }
        Ok(())
    }

    /// Returns the new head of the log.
    fn dispatch(
        &self,
        outbox: &Outbox<'_>,
        parts: Vec<Part>,
        catalog: &Catalog,
        lease: &Lease,
        head: i64,
    ) -> Result<i64> {
        let _span = tracing::debug_span!("dispatch", after = head).entered();
        let mut batch = Batch::default();
        for part in parts {
            batch.extend(outbox.read(part)?);
        }
        let append = Append::new(batch, catalog, head);
        let new_head = append.head();
        let segments = append.store(&self.runtime.store, lease.token, catalog.epoch)?;
        metrics::counter!("protobase_changes_total").increment((new_head - head).unsigned_abs());
        (self.on_append)(segments, catalog.epoch);
        Ok(new_head)
    }
}
