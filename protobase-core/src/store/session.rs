use std::sync::Arc;

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::Bool;

use super::Schemas;
use super::calls::{Call, Caller, Calls, Stage};
use super::lender::{Borrower, Lender, abandoned};
use super::source::{Pool, PooledConnection, Source};
use crate::error::Result;

/// A process frozen before its COMMIT must lose its locks before its lease ends.
pub const LIMIT_IDLING: &str = "set local idle_in_transaction_session_timeout = '5s'";

/// A migrated database. Its statements use no session state, so PgBouncer can sit in between.
#[derive(Clone)]
pub struct Store {
    source: Arc<Source>,
    schemas: Arc<Schemas>,
    read_committed_by_default: bool,
    /// Only a worker's store has one.
    lender: Option<Arc<Lender>>,
    /// Only the store of one of a worker's threads has these.
    watched: Option<(Arc<Calls>, Arc<Caller>)>,
}

impl Store {
    pub fn open(source: impl Into<Source>) -> Result<Self> {
        let source = Arc::new(source.into());
        let mut conn = source.pool().get()?;
        let schemas = Arc::new(Schemas::discover(&mut conn)?);
        let read_committed_by_default = diesel::select(sql::<Bool>(
            "current_setting('default_transaction_isolation') = 'read committed'",
        ))
        .get_result(&mut conn)?;
        Ok(Self { source, schemas, read_committed_by_default, lender: None, watched: None })
    }

    /// The store of a new worker, and what lends it connections.
    pub fn for_worker(&self) -> (Self, Arc<Lender>) {
        let lender = Arc::new(Lender::new(self.source.clone()));
        (Self { lender: Some(lender.clone()), ..self.clone() }, lender)
    }

    /// A store whose calls are recorded as the caller's.
    pub fn watched(&self, calls: &Arc<Calls>, caller: &Arc<Caller>) -> Self {
        Self { watched: Some((calls.clone(), caller.clone())), ..self.clone() }
    }

    /// Begins a call, if this store's are recorded.
    #[track_caller]
    pub fn call(&self, stage: Stage) -> Result<Option<Arc<Call>>> {
        match &self.watched {
            Some((_, caller)) if caller.is_abandoned() => Err(abandoned()),
            Some((calls, caller)) => Ok(Some(calls.begin(caller, stage))),
            None => Ok(None),
        }
    }

    /// A connection for the worker's own statements. It may be the worker's spare one.
    #[track_caller]
    pub fn connection(&self) -> Result<PooledConnection> {
        self.lend(self.call(Stage::Queue)?.as_deref(), Borrower::Statement)
    }

    #[track_caller]
    pub fn connection_for_transaction(&self) -> Result<PooledConnection> {
        self.lend(self.call(Stage::Queue)?.as_deref(), Borrower::Transaction)
    }

    #[track_caller]
    pub fn connection_for_handler(&self) -> Result<PooledConnection> {
        self.lend(self.call(Stage::Handler)?.as_deref(), Borrower::Handler)
    }

    fn lend(&self, call: Option<&Call>, borrower: Borrower) -> Result<PooledConnection> {
        match &self.lender {
            Some(lender) => {
                let conn = lender.lend(call, borrower)?;
                self.check_wanted().map(|()| conn)
            }
            None => Ok(self.pool().get()?),
        }
    }

    #[track_caller]
    pub fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        let call = self.call(Stage::Queue)?;
        let mut conn = self.lend(call.as_deref(), Borrower::Statement)?;
        call.iter().for_each(|call| call.enter(Stage::Statement));
        let outcome = work(&mut conn);
        if let Some(lender) = &self.lender {
            let working = if outcome.is_ok() { Some(conn) } else { lender.if_writable(conn) };
            // It may be of a pool that has been replaced since.
            self.check_wanted()?;
            working.into_iter().for_each(|conn| lender.take_back(conn));
        }
        outcome
    }

    /// For after an error: gives the connection back to the pool, unless it is broken or read-only.
    /// Returns whether it did.
    #[track_caller]
    pub fn return_if_writable(&self, conn: PooledConnection) -> bool {
        let _call = self.call(Stage::Statement);
        self.lender.as_ref().is_none_or(|lender| lender.if_writable(conn).is_some())
    }

    /// An abandoned thread must not act on an answer that comes late.
    fn check_wanted(&self) -> Result<()> {
        match &self.watched {
            Some((_, caller)) if caller.is_abandoned() => Err(abandoned()),
            _ => Ok(()),
        }
    }

    pub fn pool(&self) -> Pool {
        self.source.pool()
    }

    pub fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    /// What this store's statements and transactions are called in `pg_stat_activity`.
    pub fn label(&self) -> Option<String> {
        self.watched.as_ref().map(|(_, caller)| format!("protobase {}", caller.tag))
    }

    /// A statement from a template with `{changes}` and `{jobs}`, ready for its binds.
    pub fn sql<'a>(&self, template: &str) -> BoxedSqlQuery<'a, Pg, SqlQuery> {
        let statement = self.schemas.render(template);
        let labelled = self.label().map(|label| format!("/* {label} */ {statement}"));
        diesel::sql_query(labelled.unwrap_or(statement)).into_boxed()
    }

    /// Runs one statement on a connection from the pool. See [`Store::run_on`].
    #[track_caller]
    pub fn run<T>(&self, statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>) -> Result<T> {
        self.with_connection(|conn| self.read_committed(conn, statement))
    }

    /// Runs one statement at READ COMMITTED: a serializable read of ours could abort a user's write.
    #[track_caller]
    pub fn run_on<T>(
        &self,
        conn: &mut PgConnection,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Result<T> {
        let _call = self.call(Stage::Statement)?;
        let outcome = self.read_committed(conn, statement);
        self.check_wanted().and(outcome)
    }

    /// Runs a statement that looks at sessions or ends them. After `SET ROLE`, PostgreSQL allows
    /// that not even for the login's own, so the role is put aside. The login may have no grants:
    /// `read` gets what is needed from our tables first, in the same transaction.
    #[track_caller]
    pub fn run_as_login<R, T>(
        &self,
        conn: &mut PgConnection,
        read: impl FnOnce(&mut PgConnection) -> QueryResult<R>,
        statement: impl FnOnce(&mut PgConnection, R) -> QueryResult<T>,
    ) -> Result<T> {
        let _call = self.call(Stage::Statement)?;
        let outcome = self.short_transaction(conn, |conn| {
            let found = read(conn)?;
            conn.batch_execute("set local role none")?;
            statement(conn, found)
        });
        self.check_wanted().and(outcome)
    }

    fn read_committed<T>(
        &self,
        conn: &mut PgConnection,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Result<T> {
        if self.read_committed_by_default {
            return Ok(statement(conn)?);
        }
        self.short_transaction(conn, statement)
    }

    fn short_transaction<T>(
        &self,
        conn: &mut PgConnection,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Result<T> {
        Ok(conn.build_transaction().read_committed().run(|conn| {
            conn.batch_execute(&format!("{LIMIT_IDLING}; {}", self.naming().unwrap_or_default()))?;
            statement(conn)
        })?)
    }

    /// Runs several statements in one READ COMMITTED transaction.
    #[track_caller]
    pub fn transaction<T>(&self, work: impl FnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.with_connection(|conn| {
            conn.build_transaction().read_committed().run(|conn| {
                self.naming().map_or(Ok(()), |naming| conn.batch_execute(&naming))?;
                work(conn)
            })
        })
    }

    /// Labels a transaction, since not all of its statements come from [`Store::sql`].
    fn naming(&self) -> Option<String> {
        self.label().map(|label| format!("set local application_name = '{label}'"))
    }
}

// The pool's own `Debug` would show the URL, password included.
impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("schemas", &self.schemas).finish_non_exhaustive()
    }
}
