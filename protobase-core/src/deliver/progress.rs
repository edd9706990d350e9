//! A subscription's place in the log: what is read, and what is acknowledged.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Integer, Interval, Nullable, Text};

use super::Lane;
use super::deferred::{Deferred, Why, store_as_jobs};
use super::delivery::Delivery;
use super::feed::Edition;
use crate::error::Result;
use crate::runtime::{Disposition, Failure, Lease};
use crate::store::{Epoch, WithRows};

/// After a crash the subscription reads this many changes at a time, acknowledging in between. If
/// it crashes again, the culprit is among the first of them.
pub const CAREFUL_STEP: usize = 64;
const CAREFUL_FOR: Duration = Duration::from_secs(10);
/// The least time between two writes of the cursor alone, and of the last error.
const CHECKPOINT: Duration = Duration::from_millis(100);

/// Valid until the subscription's row or the epoch is changed from outside.
pub struct Progress<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    pub edition: Arc<Edition>,
    /// The stored cursor.
    pub cursor: i64,
    /// Everything up to here has been read.
    pub position: i64,
    pub paused: bool,
    revision: i64,
    crashes: i32,
    began_at: Instant,
    acknowledged_at: Option<Instant>,
}

impl<'a> Progress<'a> {
    /// `None` when the subscription was forgotten or renamed.
    pub fn begin(lane: &'a Lane, lease: &'a Lease, after_crash: bool) -> Result<Option<Self>> {
        let store = &lane.runtime.store;
        let query = (store.sql(include_str!("begin.sql")))
            .bind::<Text, _>(&lane.subscriber.name)
            .bind::<Bool, _>(after_crash)
            .bind::<BigInt, _>(lease.token)
            .rows::<(BigInt, Bool, BigInt, Integer, BigInt, BigInt)>();
        let Some((cursor, paused, revision, crashes, incarnation, number)) =
            store.run(|conn| query.get_result(conn).optional())?
        else {
            return Ok(None);
        };
        let edition = lane.feed.edition(Epoch { incarnation, number })?;
        let (position, began_at, acknowledged_at) = (cursor, Instant::now(), None);
        Ok(Some(Self {
            lane,
            lease,
            edition,
            cursor,
            position,
            paused,
            revision,
            crashes,
            began_at,
            acknowledged_at,
        }))
    }

    pub fn is_outdated(&self) -> bool {
        self.lane.inbox.revision() > self.revision
            || self.lane.runtime.has_ended(self.edition.epoch, self.began_at)
    }

    /// Whether it has stored anything, has nothing to store, or has long gone without an error.
    pub fn is_getting_on(&self) -> bool {
        self.acknowledged_at.is_some()
            || self.paused
            || self.cursor >= self.lane.feed.head()
            || self.began_at.elapsed() > self.lane.runtime.watchdog.patience * 2
    }

    pub fn is_behind(&self) -> bool {
        self.position < self.lane.feed.head()
    }

    pub fn is_careful(&self) -> bool {
        self.crashes > 0 && self.began_at.elapsed() < CAREFUL_FOR
    }

    /// The deliveries of up to `most` more changes.
    pub fn read(&mut self, most: usize) -> Result<Vec<Delivery>> {
        let mut deliveries = Vec::new();
        let selection = &self.lane.subscriber.selection;
        self.advance(most, |stored| Delivery::all_of(stored, selection, &mut deliveries))?;
        Ok(deliveries)
    }

    fn advance(&mut self, most: usize, each: impl FnMut(&Arc<crate::event::Stored>)) -> Result<()> {
        let Some(page) = self.lane.feed.page_after(&self.edition, self.position)? else {
            return Ok(());
        };
        let changes = page.changes(&self.edition)?;
        let unread =
            &changes[changes.partition_point(|stored| stored.entry.sequence <= self.position)..];
        unread.iter().take(most).for_each(each);
        self.position = unread.get(most).map_or(page.last(), |next| next.entry.sequence - 1);
        Ok(())
    }

    /// After crashes in a row, turns the next changes into jobs that run apart from each other and
    /// count their attempts. Only the culprit then ends as a dead letter.
    pub fn isolate_culprit(&mut self) -> Result<()> {
        if self.crashes < 2 || self.paused {
            return Ok(());
        }
        let mut suspects = Vec::new();
        let selection = &self.lane.subscriber.selection;
        // A third crash may come from the conditions themselves, so they are left to the jobs too.
        let evaluate = self.crashes == 2;
        self.lane.feed.saw_head(crate::log::Segment::head(&self.lane.runtime.store)?);
        while suspects.len() < CAREFUL_STEP && self.is_behind() {
            let before = self.position;
            self.advance(CAREFUL_STEP, |stored| match evaluate {
                true => Delivery::all_of(stored, selection, &mut suspects),
                false => suspects
                    .extend(selection.concerns(stored).then(|| Delivery::Change(stored.clone()))),
            })?;
            if self.position == before {
                break;
            }
        }
        let suspects: Vec<_> =
            suspects.into_iter().map(|delivery| Deferred { delivery, why: Why::Suspect }).collect();
        self.crashes = 1;
        self.acknowledge(self.position, &suspects).map(drop)
    }

    /// Whether it is time to store a cursor at `done`.
    pub fn wants_checkpoint(&self, done: i64) -> bool {
        let rested = self.acknowledged_at.is_none_or(|at| at.elapsed() >= CHECKPOINT);
        (done > self.cursor && (rested || self.is_careful()))
            || (self.crashes > 0 && !self.is_careful())
    }

    /// Stores the jobs and moves the cursor to `done`. Returns the jobs' ids.
    pub fn acknowledge(&mut self, done: i64, deferred: &[Deferred]) -> Result<Vec<i64>> {
        let ids = self.lane.runtime.store.run(|conn| self.acknowledge_on(conn, done, deferred))?;
        self.acknowledged(done);
        Ok(ids)
    }

    /// The statement alone, for use in a transaction.
    pub fn acknowledge_on(
        &self,
        conn: &mut PgConnection,
        done: i64,
        deferred: &[Deferred],
    ) -> QueryResult<Vec<i64>> {
        let Lane { runtime, subscriber, .. } = self.lane;
        store_as_jobs(conn, deferred, subscriber, |conn, jobs| {
            (runtime.store)
                .sql("select {changes}.acknowledge($1, $2, $3, $4, $5, $6, $7, $8::json, $9, $10, statement_timestamp() + $11)")
                .bind::<Text, _>(&subscriber.name)
                .bind::<BigInt, _>(self.lease.token)
                .bind::<BigInt, _>(self.edition.epoch.incarnation)
                .bind::<BigInt, _>(self.edition.epoch.number)
                .bind::<BigInt, _>(self.cursor)
                .bind::<Nullable<BigInt>, _>(jobs.are_last.then_some(done))
                .bind::<Integer, _>(i32::from(self.is_careful()))
                .bind::<Text, _>(jobs.details)
                .bind::<Array<Text>, _>(jobs.payloads)
                .bind::<Integer, _>(subscriber.retry().most_attempts())
                .bind::<Interval, _>(runtime.clock.offset())
                .rows::<Array<BigInt>>()
                .get_result(conn)
        })
    }

    /// Notes that [`Progress::acknowledge_on`] has committed.
    pub fn acknowledged(&mut self, done: i64) {
        self.cursor = done;
        self.crashes = self.is_careful().into();
        self.acknowledged_at = Some(Instant::now());
    }

    /// Stores the failure for `status`, and pauses the subscription if it asks for that. `read_under`
    /// is the epoch of the change that failed.
    pub fn note(&mut self, failure: &Failure, read_under: Epoch) -> Result<()> {
        let pause = failure.disposition == Disposition::Pause;
        if pause {
            tracing::error!(
                subscription = self.lane.subscriber.name,
                error = failure.message,
                "paused"
            );
        }
        let store = &self.lane.runtime.store;
        let query = (store.sql("select {changes}.note_failure($1, $2, $3, $4, $5)"))
            .bind::<Text, _>(&self.lane.subscriber.name)
            .bind::<BigInt, _>(self.lease.token)
            .bind::<BigInt, _>(read_under.number)
            .bind::<Text, _>(&failure.message)
            .bind::<Bool, _>(pause);
        store.run(|conn| query.execute(conn))?;
        self.paused |= pause;
        Ok(())
    }

    /// The records that have a job: among these, or else all of them.
    pub fn held(&self, among: Option<&[u64]>) -> Result<HashSet<u64>> {
        let store = &self.lane.runtime.store;
        let among = among.map(|records| Vec::from_iter(records.iter().map(|it| it.cast_signed())));
        let query = (store.sql(include_str!("held.sql")))
            .bind::<Text, _>(&self.lane.subscriber.name)
            .bind::<Nullable<Array<BigInt>>, _>(among);
        let records: Vec<i64> = store.run(|conn| query.rows::<BigInt>().load(conn))?;
        Ok(records.into_iter().map(i64::cast_unsigned).collect())
    }
}
