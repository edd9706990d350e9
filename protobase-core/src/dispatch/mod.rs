//! From outbox rows to numbered changes in the log and in history. Runs no user code.

mod append;
mod backlog;
mod batch;
mod describe;
mod fold;
mod history;
mod large;
mod outbox;
mod oversize;
mod row;

use std::time::Instant;

#[cfg(feature = "testing")]
pub use self::{describe::describe, fold::Folded};

use self::append::Append;
use self::backlog::Work;
use self::batch::Batch;
use self::outbox::{Images, Outbox, TimeLimits};
use crate::error::Error;
use crate::log::Segment;
use crate::runtime::{Inbox, Lease, Pace, Purpose, Runtime};
use crate::signal::Signal;
use crate::store::Epoch;
use crate::store::catalog::Catalog;

/// What its problems are reported under.
const PART: &str = "dispatch";

/// Why the dispatcher must start over.
enum Halt {
    /// The worker stops, or the lease or the epoch has ended.
    Over,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Outcome<T> = Result<T, Halt>;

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
            let mut limits = TimeLimits::Kept;
            while !self.runtime.is_stopping() && !lease.is_lost() {
                if let Err(Halt::Failed(error)) = self.drain(lease, &mut limits) {
                    self.runtime.setback(PART, &error);
                    // Millions of dead rows, or a slow disk, can cut even a bounded statement off
                    // every time. So the limits are lifted until what is pending is dispatched.
                    limits = TimeLimits::Lifted;
                }
            }
        });
    }

    /// All that is known here is read anew after any error.
    fn drain(&self, lease: &Lease, limits: &mut TimeLimits) -> Outcome<()> {
        let runtime = self.runtime;
        let catalog = Catalog::load(&runtime.store)?;
        let (store, epoch, read_at) = (&runtime.store, catalog.epoch, Instant::now());
        let head = append::resume_numbering(store, lease.token, epoch)?;
        let mut numbering = Numbering { catalog: &catalog, head };
        let is_over =
            &|| runtime.is_stopping() || lease.is_lost() || runtime.has_ended(epoch, read_at);
        let mut pace = Pace::new(runtime.poll_interval);
        let mut drained = None;
        loop {
            let polled_at = Instant::now();
            let outbox = Outbox { store, lease: lease.token, epoch, limits: *limits, is_over };
            let mut pending = outbox.pending(drained.as_deref())?;
            let store = &mut |append| self.store(&outbox, append);
            match pending.take_rows() {
                Some(rows) if rows.addresses.is_empty() => {}
                Some(rows) => {
                    numbering.prepare(&outbox, Work::Batch(rows), store)?;
                    pace.saw_activity();
                }
                None => {
                    let prepare_all = |send: Sink<'_, Append>| {
                        let prepare = &mut |work| numbering.prepare(&outbox, work, send);
                        backlog::cut(&outbox, drained.as_deref(), &pending, prepare)
                    };
                    with_one_ahead(prepare_all, store)?;
                    pace.saw_activity();
                }
            }
            if !pending.is_local {
                outbox.mark_local()?;
            }
            (drained, *limits) = (Some(pending.snapshot), TimeLimits::Kept);
            runtime.recovered(PART);
            self.committed.wait(pace.interval().saturating_sub(polled_at.elapsed()));
        }
    }

    fn store(&self, outbox: &Outbox<'_>, append: Append) -> Outcome<()> {
        let _span = tracing::debug_span!("dispatch", through = append.head()).entered();
        let segments = append.store(outbox)?;
        let changes: i64 = segments.iter().map(|segment| segment.last - segment.first + 1).sum();
        metrics::counter!("protobase_changes_total").increment(changes.unsigned_abs());
        (self.on_append)(segments, outbox.epoch);
        self.runtime.recovered(PART);
        Ok(())
    }
}

type Sink<'a, T> = &'a mut dyn FnMut(T) -> Outcome<()>;

/// Reads rows, and gives their changes the next sequences.
struct Numbering<'a> {
    catalog: &'a Catalog,
    head: i64,
}

impl Numbering<'_> {
    fn prepare(&mut self, outbox: &Outbox<'_>, work: Work, send: Sink<'_, Append>) -> Outcome<()> {
        match work {
            Work::Batch(rows) => {
                let batch = Batch::of(outbox.read(&rows, Images::Whole)?);
                let append = Append::of_batch(rows, batch, self.catalog, self.head);
                self.head = append.head();
                send(append)
            }
            Work::LargeRecord(parts) => {
                let outbox = Outbox { limits: TimeLimits::Lifted, ..*outbox };
                large::fold(&outbox, &parts, self.catalog, &mut self.head, send)
            }
        }
    }
}

/// A second thread makes the next item while this one consumes the last.
fn with_one_ahead<T: Send>(
    produce: impl FnOnce(Sink<'_, T>) -> Outcome<()> + Send,
    consume: Sink<'_, T>,
) -> Outcome<()> {
    std::thread::scope(|scope| {
        let (made, ready) = crossbeam_channel::bounded(0);
        scope.spawn(move || {
            let outcome = produce(&mut |item| made.send(Ok(item)).map_err(|_| Halt::Over));
            // If nobody listens any more, the consumer has an error of its own.
            outcome.or_else(|halt| made.send(Err(halt)).map_err(drop))
        });
        ready.into_iter().try_for_each(|item| consume(item?))
    })
}
