//! Pacing a backfill, so that it neither floods the workers nor gets in writers' way.

use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::pg::{Pg, sql_state};
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{BigInt, Integer, Text};
use serde::{Deserialize, Serialize};

use crate::capture::snapshot::{Batch, snapshot};
use crate::error::{Error, Result};
use crate::operate::Operator;
use crate::operate::operator::{fetch, fetch_on};
use crate::store::LIMIT_IDLING;

const FIRST_BATCH: u32 = 250;
const LARGEST_BATCH: u32 = 5_000;
/// How many batches may wait in the outbox.
const IN_FLIGHT: i32 = 4;
/// Live events queue behind snapshots, so a subscription is never pushed further behind than this.
const LARGEST_BACKLOG: u64 = 10_000;
/// Longer than a takeover.
const PATIENCE: Duration = Duration::from_secs(20);

/// A batch locks its rows. It gives up well within `deadlock_timeout`, which is a second, so that
/// PostgreSQL never finds a writer in a deadlock with it.
const GIVE_WAY: &str = "set local lock_timeout = '20ms'; set local statement_timeout = '500ms'";
/// While it waits for its only row it holds no other, and that row may be slow to read.
const GIVE_WAY_ALONE: &str = "set local lock_timeout = '500ms'";

/// A backfill under way. Its place is stored, so one that is dropped or killed can be resumed.
#[derive(Debug)]
#[must_use = "nothing is sent until it runs"]
pub struct Backfill {
    operator: Operator,
    resource: String,
    subscription: Option<String>,
    progress: Progress,
    batch: u32,
    unserved_since: Option<Instant>,
}

/// How far a [`Backfill`] has come.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Rows sent, earlier runs included.
    pub rows: u64,
    /// The table's size by PostgreSQL's statistics, if it has any. `None` for one tenant's rows.
    pub estimate: Option<u64>,
}

/// What a call of [`Backfill::step`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// It sent a batch.
    Sent,
    /// Nothing: a writer holds some of the next rows.
    WaitingForWriters,
    /// Nothing: earlier batches are not dispatched or delivered yet.
    WaitingForWorkers,
    /// Every row is sent. The last ones may still be on their way.
    Finished,
}

#[derive(Deserialize)]
struct Place {
    position: Option<String>,
    rows: u64,
    congested: bool,
}

impl Backfill {
    pub(super) fn open(
        operator: Operator,
        resource: String,
        subscription: Option<String>,
    ) -> Result<Self> {
        let progress = Progress::default();
        let mut backfill = Self {
            operator,
            resource,
            subscription,
            progress,
            batch: FIRST_BATCH,
            unserved_since: None,
        };
        backfill.progress = backfill.start()?;
        Ok(backfill)
    }

    /// Forgets how far an earlier run came, and begins at the first row.
    pub fn restart(mut self) -> Result<Self> {
        self.operator.store.transaction(|conn| self.forget(conn))?;
        self.progress = self.start()?;
        Ok(self)
    }

    /// How far it has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Sends every remaining row. It goes at the workers' pace, and fails if there are none.
    pub fn run(mut self) -> Result<Progress> {
        while self.step()? != Step::Finished {}
        Ok(self.progress)
    }

    /// Sends one batch, or waits a moment when it cannot.
    pub fn step(&mut self) -> Result<Step> {
        let step = self.try_batch()?;
        if matches!(step, Step::WaitingForWorkers | Step::WaitingForWriters) {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(step)
    }

    fn try_batch(&mut self) -> Result<Step> {
        if let Some(name) = &self.subscription {
            let subscription = self.operator.subscription(name)?;
            if subscription.backlog > LARGEST_BACKLOG {
                let served = subscription.worker.is_some() && !subscription.paused;
                return self.wait_for_workers(
                    served,
                    &format!("`{name}` is paused, or no worker serves it"),
                );
            }
        }
        match self.operator.store.transaction(|conn| self.send(conn)) {
            Ok((Step::WaitingForWorkers, _)) => {
                self.wait_for_workers(self.operator.has_workers()?, "no worker is running")
            }
            Ok((step, place)) => {
                self.progress.rows = place.map_or(self.progress.rows, |place| place.rows);
                self.batch = (self.batch * 2).min(LARGEST_BATCH);
                self.unserved_since = None;
                Ok(step)
            }
            Err(error) if self.gave_way(&error) => {
                self.batch = (self.batch / 4).max(1);
                Ok(Step::WaitingForWriters)
            }
            Err(error) => Err(error),
        }
    }

    fn send(&self, conn: &mut PgConnection) -> Result<(Step, Option<Place>)> {
        let give_way = if self.batch > 1 { GIVE_WAY } else { GIVE_WAY_ALONE };
        conn.batch_execute(&format!("{give_way}; {LIMIT_IDLING}"))?;
        let lock = self.sql(include_str!("lock.sql")).bind::<Integer, _>(IN_FLIGHT);
        let mut place = match fetch_on::<Option<Place>>(conn, lock)? {
            None => return Ok((Step::Finished, None)),
            Some(place) if place.congested => return Ok((Step::WaitingForWorkers, Some(place))),
            Some(place) => place,
        };
        let (audience, after) = (self.subscription.as_deref(), place.position.as_deref());
        let schemas = self.operator.store.schemas();
        let Batch { appended, last } =
            snapshot(conn, schemas, &self.resource, audience, after, self.batch.into())?;
        place.rows += appended.unsigned_abs();
        let Some(last) = last else {
            self.forget(conn)?;
            return Ok((Step::Finished, Some(place)));
        };
        self.sql(include_str!("advance.sql"))
            .bind::<Integer, _>(IN_FLIGHT)
            .bind::<Text, _>(last)
            .bind::<BigInt, _>(place.rows.cast_signed())
            .execute(conn)?;
        Ok((Step::Sent, Some(place)))
    }

    fn gave_way(&self, error: &Error) -> bool {
        let Error::Database(diesel::result::Error::DatabaseError(_, information)) = error else {
            return false;
        };
        information.sqlstate().is_some_and(|state| {
            [
                sql_state::LOCK_NOT_AVAILABLE,
                sql_state::T_R_DEADLOCK_DETECTED,
                sql_state::T_R_SERIALIZATION_FAILURE,
            ]
            .contains(&state)
                || (state == sql_state::QUERY_CANCELED && self.batch > 1)
        })
    }

    fn wait_for_workers(&mut self, served: bool, otherwise: &str) -> Result<Step> {
        if served {
            self.unserved_since = None;
        } else if self.unserved_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(Error::Invalid(format!(
                "the backfill stopped after {} rows because {otherwise}: \
                 once that is put right, run it again to go on from there",
                self.progress.rows
            )));
        }
        Ok(Step::WaitingForWorkers)
    }

    fn start(&self) -> Result<Progress> {
        let query = self.sql(include_str!("start.sql"));
        fetch(&self.operator.store, query)
    }

    fn forget(&self, conn: &mut PgConnection) -> Result<()> {
        self.sql("delete from {changes}.backfills where resource = $1 and audience = $2")
            .execute(conn)?;
        Ok(())
    }

    /// A statement whose first two binds name this backfill's row.
    fn sql(&self, template: &str) -> BoxedSqlQuery<'_, Pg, SqlQuery> {
        let query = self.operator.store.sql(template).bind::<Text, _>(&self.resource);
        query.bind::<Text, _>(self.subscription.as_deref().unwrap_or_default())
    }
}
