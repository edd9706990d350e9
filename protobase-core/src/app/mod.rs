//! The application: resources, subscriptions, jobs and listeners, checked against the database.

mod builder;
mod db;
mod listeners;
mod operate;

use std::sync::Arc;

pub use builder::Builder;
use diesel::connection::LoadConnection;
use diesel::pg::Pg;

use crate::error::Result;
use crate::jobs::NewJob;
use crate::store::{Pool, Source, Store};
use crate::worker::{Plan, Worker};

/// The size of the pool that [`Protobase::connect`] makes.
const POOL_SIZE: u32 = 10;

/// A built application. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Protobase {
    pub(crate) store: Store,
    pub(crate) db: crate::db::DbContext,
    pub(crate) plan: Arc<Plan>,
}

impl Protobase {
    /// Starts describing an application on the app's own pool.
    pub fn builder(pool: Pool) -> Builder {
        Builder::new(pool.into())
    }

    /// Starts describing an application on a new pool of up to 10 connections.
    pub fn connect(url: &str) -> Result<Builder> {
        Ok(Builder::new(Source::connect(url, POOL_SIZE)?))
    }

    /// Starts a worker on threads of its own. A process that only writes needs none.
    pub fn start(&self) -> Result<Worker> {
        Worker::start(self.plan.clone())
    }

    /// Adds a job that commits with the transaction on `conn`, and returns its id.
    pub fn enqueue(
        &self,
        conn: &mut impl LoadConnection<Backend = Pg>,
        job: impl Into<NewJob>,
    ) -> Result<i64> {
        self.plan.services.enqueue(conn, &job.into())
    }
}

impl std::fmt::Debug for Protobase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Protobase").field("schemas", self.store.schemas()).finish_non_exhaustive()
    }
}
