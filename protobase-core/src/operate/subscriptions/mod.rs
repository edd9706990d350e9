mod position;

use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool, Text};
pub use position::Position;
use serde::Deserialize;

use super::Operator;
use super::operator::fetch;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::suggest;

/// A subscription's row, and who serves it.
#[derive(Debug, Deserialize)]
pub(super) struct Known {
    pub name: String,
    pub pattern: String,
    pub paused: bool,
    pub cursor: i64,
    pub backlog: u64,
    pub worker: Option<String>,
}

/// How many changes there are after one sequence, up to another. Sequences can jump.
pub(super) fn count_between(store: &Store, after: i64, through: i64) -> Result<u64> {
    let query = store.sql("select {changes}.count_between($1, $2)::text");
    fetch(store, query.bind::<BigInt, _>(after).bind::<BigInt, _>(through))
}

impl Operator {
    /// Stops a subscription's deliveries and retries. Its backlog is kept.
    ///
    /// It waits up to 5 seconds for the worker to take notice, after which no delivery starts.
    pub fn pause(&self, subscription: &str) -> Result<()> {
        self.set_paused(subscription, true)?;
        let deadline = Instant::now() + Duration::from_secs(5);
        let obeyed = || self.store.sql(include_str!("obeyed.sql")).bind::<Text, _>(subscription);
        while !fetch::<bool>(&self.store, obeyed())? && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Lets a paused subscription go on where it stopped.
    pub fn resume(&self, subscription: &str) -> Result<()> {
        self.set_paused(subscription, false)
    }

    /// How many changes [`replay`](Self::replay) would go through again.
    #[doc(hidden)]
    pub fn replay_size(&self, subscription: &str, from: Position) -> Result<u64> {
        let cursor = self.subscription(subscription)?.cursor;
        count_between(&self.store, from.cursor(&self.store)?, cursor)
    }

    /// Delivers a subscription's events again, under the same ids, from a place in the log.
    /// Tells how many changes it goes back. It never moves forward, which would skip events.
    pub fn replay(&self, subscription: &str, from: Position) -> Result<u64> {
        let cursor = self.subscription(subscription)?.cursor;
        let target = from.cursor(&self.store)?;
        let query = self.store.sql(
            "update {changes}.subscriptions set cursor = $2, crashes = 0, revision = revision + 1 \
             where name = $1 and cursor > $2",
        );
        let query = query.bind::<Text, _>(subscription).bind::<BigInt, _>(target);
        self.store.run(|conn| query.execute(conn))?;
        count_between(&self.store, target, cursor)
    }

    /// Deletes a subscription that the app no longer has, so that it stops pinning the log.
    /// Its backlog and its jobs are lost; tells how many jobs. Refused while a worker serves it.
    pub fn forget(&self, subscription: &str) -> Result<u64> {
        if let Some(worker) = self.subscription(subscription)?.worker {
            return Err(Error::Invalid(format!(
                "the worker {worker} still serves `{subscription}`: \
                 remove it from the app and deploy first, or pause it"
            )));
        }
        let query = self.store.sql(include_str!("forget.sql")).bind::<Text, _>(subscription);
        fetch(&self.store, query)
    }

    fn set_paused(&self, subscription: &str, paused: bool) -> Result<()> {
        self.subscription(subscription)?;
        let query = self.store.sql(
            "update {changes}.subscriptions set paused = $2, revision = revision + 1 \
             where name = $1 and paused <> $2",
        );
        let query = query.bind::<Text, _>(subscription).bind::<Bool, _>(paused);
        self.store.run(|conn| query.execute(conn)).map(drop)
    }

    pub(super) fn subscription(&self, name: &str) -> Result<Known> {
        let query = self.sql(include_str!("known.sql"));
        let mut known: Vec<Known> = fetch(&self.store, query)?;
        if let Some(index) = known.iter().position(|subscription| subscription.name == name) {
            return Ok(known.swap_remove(index));
        }
        let remedy = if known.is_empty() {
            "one appears when an application is first built with it".into()
        } else {
            suggest::remedy(name, known.iter().map(|subscription| subscription.name.as_str()))
        };
        Err(Error::Invalid(format!("there is no subscription `{name}`: {remedy}")))
    }
}
