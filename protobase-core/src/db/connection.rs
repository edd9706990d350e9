//! Diesel's connection traits for [`Db`].

use diesel::connection::{
    AnsiTransactionManager as Ansi, CacheSize, DefaultLoadingMode, Instrumentation, LoadConnection,
    SimpleConnection, TransactionDepthChange, TransactionManager, TransactionManagerStatus,
};
use diesel::expression::QueryMetadata;
use diesel::internal::derives::multiconnection::ConnectionSealed;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{Query, QueryFragment, QueryId};
use diesel::query_dsl::UpdateAndFetchResults;
use diesel::result::Error as DieselError;

use super::effect::Effect;
use super::handle::{Db, Link};
use super::transaction::{Manager, Progress};

impl Db {
    /// Runs one statement. A lone write gets a transaction only if there is an actor to set.
    pub(super) fn run<T>(
        &mut self,
        effect: Effect,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> QueryResult<T> {
        self.ready()?;
        let lone = !self.in_transaction();
        let writes = match effect {
            Effect::Reads => false,
            Effect::MayWrite => true,
            Effect::Begins => return Err(unmanaged_transaction()),
        };
        let run = |db: &mut Self| {
            let result = statement(db.raw()?);
            db.progress.may_have_written |= writes;
            db.progress.may_be_aborted |= result.is_err();
            result
        };
        if lone && writes && self.actor.is_some() {
            return self.transaction(run);
        }
        let value = run(self)?;
        if lone && writes {
            self.shared.committed.raise();
        }
        Ok(value)
    }

    /// Runs a script outside a transaction. PostgreSQL makes it one, so the actor can lead it.
    fn run_lone_script(&mut self, script: &str) -> QueryResult<()> {
        let with_actor =
            self.actor.is_some().then(|| format!("{}; {script}", self.set_actor_sql()));
        let conn = self.raw()?;
        // Diesel resets the depth when the server is idle, so one that survives shows a stray BEGIN.
        if let TransactionManagerStatus::Valid(status) = Ansi::transaction_manager_status_mut(conn)
        {
            status.change_transaction_depth(TransactionDepthChange::IncreaseDepth)?;
        }
        let result = conn.batch_execute(with_actor.as_deref().unwrap_or(script));
        self.shared.committed.raise();
        if self.in_transaction() {
            let _ = Manager::rollback_transaction(self);
            return result.and(Err(unmanaged_transaction()));
        }
        result
    }
}

fn unmanaged_transaction() -> DieselError {
    DieselError::QueryBuilderError(
        "`db` cannot follow a transaction that is begun in SQL: use `db.transaction(..)`".into(),
    )
}

impl SimpleConnection for Db {
    fn batch_execute(&mut self, script: &str) -> QueryResult<()> {
        self.ready()?;
        if self.in_transaction() {
            self.run(Effect::MayWrite, |conn| conn.batch_execute(script))
        } else {
            self.run_lone_script(script)
        }
    }
}

impl ConnectionSealed for Db {}

impl Connection for Db {
    type Backend = Pg;
    type TransactionManager = Manager;

    fn establish(_: &str) -> ConnectionResult<Self> {
        Err(ConnectionError::BadConnection("a `Db` comes from `Protobase::db`".into()))
    }

    fn execute_returning_count<T>(&mut self, source: &T) -> QueryResult<usize>
    where
        T: QueryFragment<Pg> + QueryId,
    {
        self.run(Effect::of(source)?, |conn| conn.execute_returning_count(source))
    }

    fn transaction_state(&mut self) -> &mut Progress {
        &mut self.progress
    }

    fn instrumentation(&mut self) -> &mut dyn Instrumentation {
        match &mut self.link {
            Link::Connected(conn) => conn.instrumentation(),
            Link::Unused(_, none) => none,
        }
    }

    fn set_instrumentation(&mut self, instrumentation: impl Instrumentation) {
        if let Ok(conn) = self.raw() {
            conn.set_instrumentation(instrumentation);
        }
    }

    fn set_prepared_statement_cache_size(&mut self, size: CacheSize) {
        if let Ok(conn) = self.raw() {
            conn.set_prepared_statement_cache_size(size);
        }
    }
}

impl LoadConnection for Db {
    type Cursor<'conn, 'query> = <PgConnection as LoadConnection>::Cursor<'conn, 'query>;
    type Row<'conn, 'query> = <PgConnection as LoadConnection>::Row<'conn, 'query>;

    fn load<'conn, 'query, T>(
        &'conn mut self,
        source: T,
    ) -> QueryResult<Self::Cursor<'conn, 'query>>
    where
        T: Query + QueryFragment<Pg> + QueryId + 'query,
        Pg: QueryMetadata<T::SqlType>,
    {
        let effect = Effect::of(&source)?;
        self.run(effect, |conn| LoadConnection::<DefaultLoadingMode>::load(conn, source))
    }
}

impl<Changes, Output> UpdateAndFetchResults<Changes, Output> for Db
where
    PgConnection: UpdateAndFetchResults<Changes, Output>,
{
    fn update_and_fetch(&mut self, changes: Changes) -> QueryResult<Output> {
        self.run(Effect::MayWrite, |conn| conn.update_and_fetch(changes))
    }
}
