//! Taking jobs of one kind from the table, and writing back how they ended.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use diesel::data_types::PgTimestamp;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Integer, Interval, Nullable, Text, Timestamptz};
use serde_json::json;

use super::Retry;
use super::bookmark::{Bookmark, Place};
use crate::error::Result;
use crate::runtime::{Inbox, Outcome, Runtime};
use crate::store::{Store, WithRows};

/// How long a job that may have crashed a worker keeps other such jobs from starting.
const SUSPECT_ALONE: Duration = Duration::from_secs(1);

/// Which job a worker has. After a failover, the id of a job that was lost is given out again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Queryable)]
pub struct Claim {
    pub id: i64,
    incarnation: i64,
}

#[derive(Debug, Queryable)]
pub struct Claimed {
    pub claim: Claim,
    /// This one included.
    pub attempts: i32,
    suspect: bool,
    pub grouped: bool,
    pub payload: String,
    priority: i32,
    run_at: PgTimestamp,
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub claim: Claim,
    pub attempts: i32,
    pub grouped: bool,
    pub outcome: Outcome,
}

impl Claimed {
    fn place(&self) -> Place {
        Place { priority: self.priority, run_at: self.run_at, id: self.claim.id }
    }

    pub fn finished(&self, outcome: Outcome) -> Finished {
        Finished { claim: self.claim, attempts: self.attempts, grouped: self.grouped, outcome }
    }
}

pub struct Claimer<'a> {
    runtime: &'a Runtime,
    inbox: &'a Inbox,
    lease: i64,
    kind: String,
    retry: &'a Retry,
    /// Claimed and not yet settled, by id.
    outstanding: HashMap<i64, Claim>,
    /// The incarnation of the server in which all of those were last known to be ours. Nothing is
    /// claimed in another before [`Claimer::give_back`] has looked again, so call that first.
    incarnation: i64,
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
            outstanding: HashMap::new(),
            incarnation: 0,
            suspect: None,
            maybe_due: true,
            bookmark: Bookmark::default(),
        }
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding.len()
    }

    /// Takes on a job that was stored as running.
    pub fn adopt(&mut self, id: i64) -> Claim {
        let claim = Claim { id, incarnation: self.incarnation };
        self.inherit([claim]);
        claim
    }

    /// Takes on the jobs that another claimer has claimed under the same lease.
    pub fn inherit(&mut self, claims: impl IntoIterator<Item = Claim>) {
        self.outstanding.extend(claims.into_iter().map(|claim| (claim.id, claim)));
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
        self.inherit(claimed.iter().map(|job| job.claim));
        if let Some(suspect) = claimed.iter().find(|job| job.suspect) {
            self.suspect = Some((suspect.claim.id, Instant::now()));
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
            self.outstanding.contains_key(&id) && since.elapsed() < SUSPECT_ALONE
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
            .bind::<BigInt, _>(self.incarnation)
            .rows::<((BigInt, BigInt), Integer, Bool, Bool, Text, Integer, Timestamptz)>();
        self.runtime.store.run(|conn| query.load(conn))
    }

    /// Stores the outcomes and empties the list. After an error, call it again with the same list.
    pub fn settle(&mut self, finished: &mut Vec<Finished>) -> Result<()> {
        finished.retain(|job| self.outstanding.get(&job.claim.id) == Some(&job.claim));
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
            finished.iter().filter(|job| job.outcome.is_ok()).map(|job| job.claim.id).collect();
        let failed = finished.iter().filter_map(|job| {
            let failure = job.outcome.as_ref().err()?;
            let verdict = self.retry.verdict(job.attempts, failure);
            verdict.log(&self.kind, failure);
            let delay = verdict.delay.map(|delay| delay.as_secs_f64());
            Some(json!({"id": job.claim.id, "attempts": verdict.attempts, "error": failure.message, "delay": delay}))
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
            self.outstanding.remove(&job.claim.id);
            self.maybe_due |= job.grouped || self.suspect.is_some_and(|(id, _)| id == job.claim.id);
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
        let (store, kept) = (&self.runtime.store, Vec::from_iter(self.outstanding.keys().copied()));
        let (incarnation, ours) =
            store.run(|conn| give_back_all_but(store, conn, self.lease, &self.kind, &kept))?;
        if std::mem::replace(&mut self.incarnation, incarnation) != incarnation {
            let ours = HashSet::<i64>::from_iter(ours);
            self.outstanding.retain(|id, _| ours.contains(id));
            self.maybe_due = true;
        }
        Ok(())
    }
}

/// Returns the server's incarnation, and which of the `kept` jobs the lease really has.
fn give_back_all_but(
    store: &Store,
    conn: &mut PgConnection,
    lease: i64,
    kind: &str,
    kept: &[i64],
) -> QueryResult<(i64, Vec<i64>)> {
    (store.sql(include_str!("give_back.sql")))
        .bind::<BigInt, _>(lease)
        .bind::<Text, _>(kind)
        .bind::<Array<BigInt>, _>(kept)
        .rows::<(BigInt, Array<BigInt>)>()
        .get_result(conn)
}

/// Takes back the jobs of workers that are gone.
pub fn reap(runtime: &Runtime) -> Result<()> {
    let query = (runtime.store.sql("select {jobs}.reap(statement_timestamp() + $1)"))
        .bind::<Interval, _>(runtime.clock.offset());
    runtime.store.run(|conn| query.execute(conn)).map(drop)
}
