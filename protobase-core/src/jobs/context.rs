use diesel::connection::LoadConnection;
use diesel::pg::Pg;

use super::NewJob;
use crate::db::{Db, DbContext};
use crate::error::{Error, Result};
use crate::runtime::{Clock, Runtime};
use crate::signal::Signal;
use crate::store::Store;

/// The parts of the application that handlers can reach.
#[derive(Debug, Clone)]
pub struct Services {
    pub store: Store,
    pub db: DbContext,
    pub clock: Clock,
    /// Makes a worker in this process poll quickly for a while.
    pub enqueued: Signal,
}

impl Services {
    pub fn enqueue(
        &self,
        conn: &mut impl LoadConnection<Backend = Pg>,
        job: &NewJob,
    ) -> Result<i64> {
        let id = job.insert(&self.store, &self.clock, conn)?;
        self.enqueued.raise();
        Ok(id)
    }
}

/// What a handler gets besides its job or event.
pub struct Context<'a> {
    services: Option<&'a Services>,
    runtime: Option<&'a Runtime>,
    attempt: u32,
}

impl<'a> Context<'a> {
    pub(crate) fn new(services: &'a Services, runtime: &'a Runtime, attempt: i32) -> Self {
        Self { services: Some(services), runtime: Some(runtime), attempt: attempt.unsigned_abs() }
    }

    /// Outside any worker, for tests.
    #[cfg(feature = "testing")]
    pub(crate) fn detached(services: Option<&'a Services>, attempt: u32) -> Self {
        Self { services, runtime: None, attempt }
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether the worker is waiting for this handler so that it can stop.
    pub fn is_shutting_down(&self) -> bool {
        self.runtime.is_some_and(Runtime::is_shutting_down)
    }

    /// A connection from the application's pool.
    pub fn db(&self) -> Result<Db> {
        let db = &self.services()?.db;
        match self.runtime {
            Some(runtime) => Ok(db.connect_with(runtime.check_out()?)),
            None => db.connect(),
        }
    }

    /// Adds a job that commits with the transaction on `conn`, and returns its id.
    pub fn enqueue(
        &self,
        conn: &mut impl LoadConnection<Backend = Pg>,
        job: impl Into<NewJob>,
    ) -> Result<i64> {
        self.services()?.enqueue(conn, &job.into())
    }

    fn services(&self) -> Result<&'a Services> {
        self.services.ok_or_else(|| {
            Error::Invalid(
                "this handler was called with no database: test it through a worker".into(),
            )
        })
    }
}

impl std::fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("attempt", &self.attempt).finish_non_exhaustive()
    }
}
