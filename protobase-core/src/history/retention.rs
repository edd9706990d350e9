use std::time::Duration;

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Double, Interval, Text};

use crate::error::Result;
use crate::runtime::Clock;
use crate::store::Store;

const BATCH: usize = 5_000;

/// How long one resource's history is kept.
#[derive(Debug, Clone)]
pub struct Retention {
    pub resource: &'static str,
    pub period: Duration,
}

impl Retention {
    /// Deletes one batch of expired entries, and tells whether there may be more.
    pub fn prune(&self, store: &Store, clock: &Clock) -> Result<bool> {
        let query = store
            .sql(include_str!("prune.sql"))
            .bind::<Text, _>(self.resource)
            .bind::<Double, _>(self.period.as_secs_f64())
            .bind::<Interval, _>(clock.offset())
            .bind::<BigInt, _>(BATCH as i64);
        Ok(store.run(|conn| query.execute(conn))? == BATCH)
    }
}
