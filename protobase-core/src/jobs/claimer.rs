//! Taking jobs of one kind from the table, and writing back how they ended.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use diesel::data_types::PgTimestamp;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Integer, Interval, Nullable, Text, Timestamptz};
use serde_json::json;

use super::Retry;
use super::bookmark::{Bookmark, Place};
use crate::error::Result;
use crate::runtime::{Inbox, Outcome, Runtime};
use crate::store::WithRows;

/// How long a job that may have crashed a worker keeps other such jobs from starting.
const SUSPECT_ALONE: Duration = Duration::from_secs(1);

#[derive(Debug, Queryable)]
pub struct Claimed {
    pub id: i64,
    /// This one included.
    pub attempts: i32,
    suspect: bool,
    pub grouped: bool,
    pub payload: String,
    priority: i32,
    run_at: PgTimestamp,
}

#[derive(Debug)]
pub struct Finished {
    pub id: i64,
    pub attempts: i32,
    pub grouped: bool,
    pub outcome: Outcome,
}

impl Claimed {
    fn place(&self) -> Place {
        Place { priority: self.priority, run_at: self.run_at, id: self.id }
    }

    pub fn finished(&self, outcome: Outcome) -> Finished {
        Finished { id: self.id, attempts: self.attempts, grouped: self.grouped, outcome }
    }
}

pub struct Claimer<'a> {
    runtime: &'a Runtime,
    inbox: &'a Inbox,
    lease: i64,
    kind: String,
    retry: &'a Retry,
    /// Claimed and not yet settled.
    outstanding: HashSet<i64>,
    suspect: Option<(i64, Instant)>,
    /// Whether a claim is worth a statement.
    maybe_due: bool,
    bookmark: Bookmark,
}

impl<'a> Claimer<'a> {
    pub fn new(
        runtime: &'a Runtime,
        inbox: &'a Inbox,
        lease: i64,
        kind: String,
        retry: &'a Retry,
    ) -> Self {
        Self {
            runtime,
            inbox,
            lease,
            kind,
            retry,
            outstanding: HashSet::new(),
            suspect: None,
            maybe_due: true,
            bookmark: Bookmark::default(),
        }
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding.len()
    }

    /// Takes on a job that was stored as running.
    pub fn adopt(&mut self, id: i64) {
        self.outstanding.insert(id);
    }

    /// Claims up to `wanted` jobs, of which the first `idle` start at once.
    pub fn claim(&mut self, wanted: usize, idle: usize) -> Result<Vec<Claimed>> {
        if wanted == 0 || !(self.inbox.take_jobs_due() || self.maybe_due) {
            return Ok(Vec::new());
        }
        let (after, began) = (self.bookmark.place(), Instant::now());
        let claimed = self.claim_after(after, wanted, idle)?;
        match claimed.get(wanted - 1) {
            Some(last) => self.bookmark.advance(last.place(), began.elapsed()),
            None => self.bookmark.clear(),
        }
        self.inbox.set_backlogged(claimed.len() == wanted);
        self.maybe_due = !claimed.is_empty() || after.is_some();
        if claimed.is_empty() && after.is_some() {
            return self.claim(wanted, idle);
        }
        self.outstanding.extend(claimed.iter().map(|job| job.id));
        if let Some(suspect) = claimed.iter().find(|job| job.suspect) {
            self.suspect = Some((suspect.id, Instant::now()));
        }
        Ok(claimed)
    }

    fn claim_after(
        &self,
        after: Option<Place>,
        wanted: usize,
        idle: usize,
    ) -> Result<Vec<Claimed>> {
        let count = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let suspect_runs = (self.suspect).is_some_and(|(id, since)| {
            self.outstanding.contains(&id) && since.elapsed() < SUSPECT_ALONE
        });
        let query = (self.runtime.store)
            .sql(include_str!("claim.sql"))
            .bind::<Text, _>(&self.kind)
            .bind::<BigInt, _>(self.lease)
            .bind::<Integer, _>(count(wanted))
            .bind::<Integer, _>(count(idle))
            .bind::<Integer, _>(i32::from(!suspect_runs))
            .bind::<Integer, _>(self.retry.most_attempts())
            .bind::<Interval, _>(self.runtime.clock.offset())
            .bind::<Nullable<Integer>, _>(after.map(|place| place.priority))
            .bind::<Nullable<Timestamptz>, _>(after.map(|place| place.run_at))
            .bind::<Nullable<BigInt>, _>(after.map(|place| place.id))
            .rows::<(BigInt, Integer, Bool, Bool, Text, Integer, Timestamptz)>();
        self.runtime.store.run(|conn| query.load(conn))
    }

    /// Stores the outcomes and empties the list. After an error, call it again with the same list.
    pub fn settle(&mut self, finished: &mut Vec<Finished>) -> Result<()> {
        if finished.is_empty() {
            return Ok(());
        }
        // A group's next job is claimed at once, and that commit takes this one to disk with it.
        let flush = finished.iter().all(|job| !job.grouped);
        self.runtime.store.run(|conn| self.store_outcomes(conn, finished, flush))?;
        self.settled(finished);
        finished.clear();
        Ok(())
    }

    /// The statement alone. Returns how many of the successful jobs were still ours.
    pub fn settle_on(&self, conn: &mut PgConnection, finished: &[Finished]) -> QueryResult<i64> {
        self.store_outcomes(conn, finished, true)
    }

    fn store_outcomes(
        &self,
        conn: &mut PgConnection,
        finished: &[Finished],
        flush: bool,
    ) -> QueryResult<i64> {
        let done: Vec<i64> =
            finished.iter().filter(|job| job.outcome.is_ok()).map(|job| job.id).collect();
        let failed = finished.iter().filter_map(|job| {
            let failure = job.outcome.as_ref().err()?;
            let verdict = self.retry.verdict(job.attempts, failure);
            verdict.log(&self.kind, failure);
            let delay = verdict.delay.map(|delay| delay.as_secs_f64());
            Some(json!({"id": job.id, "attempts": verdict.attempts, "error": failure.message, "delay": delay}))
        });
        (self
            .runtime
            .store
            .sql("select {jobs}.settle($1, $2, $3::json, statement_timestamp() + $4, $5)"))
        .bind::<BigInt, _>(self.lease)
        .bind::<Array<BigInt>, _>(done)
        .bind::<Text, _>(serde_json::Value::from_iter(failed).to_string())
        .bind::<Interval, _>(self.runtime.clock.offset())
        .bind::<Bool, _>(flush)
        .rows::<BigInt>()
        .get_result(conn)
    }

    /// Notes that [`Claimer::settle_on`] has committed.
    pub fn settled(&mut self, finished: &[Finished]) {
        for job in finished {
            self.outstanding.remove(&job.id);
            self.maybe_due |= job.grouped || self.suspect.is_some_and(|(id, _)| id == job.id);
        }
    }

    /// For a caller that has nothing running.
    pub fn give_back_all(&mut self) -> Result<()> {
        self.outstanding.clear();
        self.give_back([])
    }

    /// Returns these jobs unstarted, and with them any whose claim committed without our hearing of it.
    pub fn give_back(&mut self, unstarted: impl IntoIterator<Item = i64>) -> Result<()> {
        for id in unstarted {
            self.outstanding.remove(&id);
        }
        let query = (self.runtime.store.sql(include_str!("give_back.sql")))
            .bind::<BigInt, _>(self.lease)
            .bind::<Text, _>(&self.kind)
            .bind::<Array<BigInt>, _>(Vec::from_iter(self.outstanding.iter().copied()));
        self.runtime.store.run(|conn| query.execute(conn)).map(drop)
    }
}

/// Takes back the jobs of workers that are gone.
pub fn reap(runtime: &Runtime) -> Result<()> {
    let query = (runtime.store.sql("select {jobs}.reap(statement_timestamp() + $1)"))
        .bind::<Interval, _>(runtime.clock.offset());
    runtime.store.run(|conn| query.execute(conn)).map(drop)
}
