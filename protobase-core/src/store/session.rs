use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::r2d2::{self, ConnectionManager};
use diesel::sql_types::Bool;
use parking_lot::Mutex;

use super::Schemas;
use crate::error::Result;

const IMPATIENCE: Duration = Duration::from_millis(500);

/// A process frozen before its COMMIT must lose its locks before its lease ends.
pub const LIMIT_IDLING: &str = "set local idle_in_transaction_session_timeout = '5s'";

/// The pool that Protobase works on.
pub type Pool = r2d2::Pool<ConnectionManager<PgConnection>>;
/// A connection lent by the [`Pool`].
pub type PooledConnection = r2d2::PooledConnection<ConnectionManager<PgConnection>>;

/// A migrated database. Its statements use no session state, so PgBouncer can sit in between.
#[derive(Clone)]
pub struct Store {
    pool: Pool,
    schemas: Arc<Schemas>,
    read_committed_by_default: bool,
    /// Only a worker's store has one: a connection that handlers and requests cannot take from it.
    spare: Option<Arc<Mutex<Option<PooledConnection>>>>,
}

impl Store {
    pub fn open(pool: Pool) -> Result<Self> {
        let mut conn = pool.get()?;
        let schemas = Arc::new(Schemas::discover(&mut conn)?);
        let read_committed_by_default = diesel::select(sql::<Bool>(
            "current_setting('default_transaction_isolation') = 'read committed'",
        ))
        .get_result(&mut conn)?;
        Ok(Self { pool, schemas, read_committed_by_default, spare: None })
    }

    pub fn for_worker(&self) -> Self {
        Self { spare: Some(Arc::default()), ..self.clone() }
    }

    /// Waits for a busy pool. A worker does not wait for one that cannot connect: it tries again by
    /// itself, and must be able to stop while the database is down.
    pub fn connection(&self) -> Result<PooledConnection> {
        let (began, longest) = (Instant::now(), self.pool.connection_timeout());
        loop {
            match self.pool.get_timeout(if self.spare.is_some() {
                longest.min(IMPATIENCE)
            } else {
                longest
            }) {
                Err(_) if began.elapsed() < longest && self.pool.state().connections > 0 => {}
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Lends the spare connection or one from the pool, whichever is free first.
    pub fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        // A smaller pool would have nothing left beside the heartbeats' connection.
        let Some(spare) = self.spare.as_ref().filter(|_| self.pool.max_size() > 2) else {
            return work(&mut *self.connection()?);
        };
        let mut wait = Duration::ZERO;
        loop {
            if let Some(mut kept) = spare.try_lock_for(wait) {
                let mut conn = kept.take().map_or_else(|| self.connection(), Ok)?;
                let outcome = work(&mut conn);
                if outcome.is_ok() || conn.batch_execute("select").is_ok() {
                    *kept = Some(conn);
                }
                return outcome;
            }
            if let Ok(mut conn) = self.pool.get_timeout(Duration::ZERO) {
                return work(&mut conn);
            }
            wait = Duration::from_millis(5);
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    /// A statement from a template with `{changes}` and `{jobs}`, ready for its binds.
    pub fn sql<'a>(&self, template: &str) -> BoxedSqlQuery<'a, Pg, SqlQuery> {
        diesel::sql_query(self.schemas.render(template)).into_boxed()
    }

    /// Runs one statement on a connection from the pool. See [`Store::run_on`].
    pub fn run<T>(&self, statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>) -> Result<T> {
        self.with_connection(|conn| self.run_on(conn, statement))
    }

    /// Runs one statement at READ COMMITTED: a serializable read of ours could abort a user's write.
    pub fn run_on<T>(
        &self,
        conn: &mut PgConnection,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Result<T> {
        if self.read_committed_by_default {
            return Ok(statement(conn)?);
        }
        Ok(conn.build_transaction().read_committed().run(|conn| {
            conn.batch_execute(LIMIT_IDLING)?;
            statement(conn)
        })?)
    }

    /// Runs several statements in one READ COMMITTED transaction.
    pub fn transaction<T>(&self, work: impl FnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.with_connection(|conn| conn.build_transaction().read_committed().run(work))
    }
}

// The pool's own `Debug` would show the URL, password included.
impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("schemas", &self.schemas).finish_non_exhaustive()
    }
}
