//! Turning a schedule's ticks into jobs.

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool, Interval, Text};
use jiff::Timestamp;

use super::schedule::Rule;
use super::{Job, NewJob, Schedule};
use crate::error::Result;
use crate::runtime::Clock;
use crate::store::{Store, WithRows};

/// A checked schedule and its job.
#[derive(Debug)]
pub struct Scheduled {
    pub name: String,
    /// A worker acts only while this is the stored rule, so two builds never both tick.
    pub text: String,
    rule: Rule,
    may_overlap: bool,
    kind: &'static str,
    payload: String,
}

impl Scheduled {
    pub fn new<J: Job>(schedule: Schedule, job: J) -> Result<Self> {
        let payload = NewJob::new(job).payload()?.into();
        Ok(Self {
            text: schedule.text(),
            rule: schedule.rule()?,
            may_overlap: schedule.may_overlap,
            name: schedule.name,
            kind: J::KIND,
            payload,
        })
    }

    /// Stores the first tick of a new or changed schedule.
    pub fn register(&self, store: &Store, clock: &Clock, starting: bool) -> Result<()> {
        let query = (store.sql(include_str!("register_schedule.sql")))
            .bind::<Text, _>(&self.name)
            .bind::<Text, _>(&self.text)
            .bind::<Text, _>(or_never(self.rule.first(now(store, clock)?)))
            .bind::<Bool, _>(starting);
        store.run(|conn| query.execute(conn)).map(drop)
    }

    /// Enqueues the job if a tick is due, unless it would overlap the last one.
    pub fn tick(&self, store: &Store, clock: &Clock) -> Result<()> {
        let now = now(store, clock)?;
        let query = (store.sql(include_str!("tick.sql")))
            .bind::<Text, _>(&self.name)
            .bind::<Text, _>(&self.text)
            .bind::<Text, _>(or_never(self.rule.next_after(now)))
            .bind::<Text, _>(now.to_string())
            .bind::<Text, _>(self.kind)
            .bind::<Text, _>(&self.payload)
            .bind::<Bool, _>(self.may_overlap);
        if store.run(|conn| query.rows::<Bool>().get_result(conn).optional())? == Some(true) {
            tracing::warn!(
                schedule = self.name,
                "a tick was skipped: the last one's job is unfinished"
            );
        }
        Ok(())
    }
}

fn or_never(time: Option<Timestamp>) -> String {
    time.map_or("infinity".into(), |time| time.to_string())
}

/// The database's time, since workers' clocks differ.
fn now(store: &Store, clock: &Clock) -> Result<Timestamp> {
    let query = (store
        .sql("select (extract(epoch from statement_timestamp() + $1) * 1000000)::bigint"))
    .bind::<Interval, _>(clock.offset());
    let micros = store.run(|conn| query.rows::<BigInt>().get_result(conn))?;
    Ok(Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX))
}
