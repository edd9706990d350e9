use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::r2d2::{self, ConnectionManager};
use diesel::sql_types::Bool;

use super::Schemas;
use crate::error::Result;

const IMPATIENCE: Duration = Duration::from_millis(500);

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
    impatient: bool,
}

impl Store {
    pub fn open(pool: Pool) -> Result<Self> {
        let mut conn = pool.get()?;
        let schemas = Arc::new(Schemas::discover(&mut conn)?);
        let read_committed_by_default = diesel::select(sql::<Bool>(
            "current_setting('default_transaction_isolation') = 'read committed'",
        ))
        .get_result(&mut conn)?;
        Ok(Self { pool, schemas, read_committed_by_default, impatient: false })
    }

    /// For a worker, which tries again by itself and must be able to stop while the database is down.
    pub fn impatient(&self) -> Self {
        Self { impatient: true, ..self.clone() }
    }

    /// Waits for a busy pool. An impatient store does not wait for one that cannot connect.
    pub fn connection(&self) -> Result<PooledConnection> {
        let (began, longest) = (Instant::now(), self.pool.connection_timeout());
        loop {
            match self.pool.get_timeout(if self.impatient {
                longest.min(IMPATIENCE)
            } else {
                longest
            }) {
                Err(_) if began.elapsed() < longest && self.pool.state().connections > 0 => {}
                outcome => return Ok(outcome?),
            }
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
        self.run_on(&mut *self.connection()?, statement)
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
            // A process frozen before its COMMIT must lose its locks before its lease ends.
            conn.batch_execute("set local idle_in_transaction_session_timeout = '5s'")?;
            statement(conn)
        })?)
    }

    /// Runs several statements in one READ COMMITTED transaction. Not for workers, which can freeze.
    pub fn transaction<T>(&self, work: impl FnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.connection()?.build_transaction().read_committed().run(work)
    }
}

// The pool's own `Debug` would show the URL, password included.
impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("schemas", &self.schemas).finish_non_exhaustive()
    }
}
