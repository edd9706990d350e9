//! Diesel's transactions, with the actor set at BEGIN and, at COMMIT, the worker woken and
//! non-blocking listeners queued.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use diesel::connection::{
    AnsiTransactionManager as Ansi, SimpleConnection, TransactionManager, TransactionManagerStatus,
};
use diesel::prelude::*;
use diesel::result::Error as DieselError;

use super::actor::set_actor_sql;
use super::deferred::Pending;
use super::handle::{Db, Link};

/// What is known of the open transaction.
#[derive(Default)]
pub struct Progress {
    pub(super) actor_is_set: bool,
    pub(super) may_have_written: bool,
    /// A statement failed, or ran out of our sight.
    pub(super) may_be_aborted: bool,
    pub(super) pending: Pending,
}

impl Db {
    pub(super) fn in_transaction(&mut self) -> bool {
        self.depth() > 0
    }

    pub(super) fn depth(&mut self) -> u32 {
        let depth = Manager::transaction_manager_status_mut(self).transaction_depth();
        depth.ok().flatten().map_or(0, |depth| depth.get())
    }

    pub(super) fn set_actor_sql(&self) -> String {
        set_actor_sql(self.shared.store.schemas(), self.actor.as_ref())
    }

    /// The connection, with the actor set even in a test transaction that is older than the actor.
    pub(super) fn ready(&mut self) -> QueryResult<&mut PgConnection> {
        self.raw()?;
        if !self.progress.actor_is_set && self.in_transaction() {
            let sql = self.set_actor_sql();
            self.raw()?.batch_execute(&sql)?;
            self.progress.actor_is_set = true;
        }
        self.raw()
    }

    /// Begins the outermost transaction and sets the actor, in one round trip.
    pub(super) fn begin(&mut self, modes: &str) -> QueryResult<()> {
        let sql = match self.actor {
            Some(_) => format!("BEGIN{modes}; {}", self.set_actor_sql()),
            None => format!("BEGIN{modes}"),
        };
        Ansi::begin_transaction_sql(self.raw()?, &sql)?;
        self.progress = Progress { actor_is_set: true, ..Progress::default() };
        Ok(())
    }

    /// Runs the work of the transaction or savepoint just begun, and ends it.
    pub(super) fn complete<T, E: From<DieselError>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(value)) => {
                Manager::commit_transaction(self)?;
                Ok(value)
            }
            Ok(Err(error)) => match Manager::rollback_transaction(self) {
                Ok(()) | Err(DieselError::BrokenTransactionManager) => Err(error),
                Err(rollback_error) => Err(rollback_error.into()),
            },
            Err(panic) => {
                // Whoever catches the panic must not find the transaction still open.
                let _ = Manager::rollback_transaction(self);
                resume_unwind(panic)
            }
        }
    }
}

/// The transaction manager of [`Db`].
pub struct Manager;

impl TransactionManager<Db> for Manager {
    type TransactionStateData = Progress;

    fn begin_transaction(db: &mut Db) -> QueryResult<()> {
        db.ready()?;
        if !db.in_transaction() {
            return db.begin("");
        }
        Ansi::begin_transaction(db.raw()?).inspect_err(|_| db.progress.may_be_aborted = true)?;
        db.progress.pending.begin_savepoint();
        Ok(())
    }

    fn rollback_transaction(db: &mut Db) -> QueryResult<()> {
        db.progress.pending.roll_back();
        Ansi::rollback_transaction(db.raw()?).inspect_err(|_| db.progress.may_be_aborted = true)
    }

    fn commit_transaction(db: &mut Db) -> QueryResult<()> {
        if db.depth() != 1 {
            // When this fails, Diesel rolls back to the savepoint.
            let released = Ansi::commit_transaction(db.raw()?);
            match released {
                Ok(()) => db.progress.pending.release_savepoint(),
                Err(_) => db.progress.pending.roll_back(),
            }
            return released;
        }
        // PostgreSQL answers the COMMIT of an aborted transaction with a rollback and no error.
        if db.progress.may_be_aborted
            && let Err(aborted) = db.raw()?.batch_execute("SELECT")
        {
            let _ = Self::rollback_transaction(db);
            return Err(aborted);
        }
        let deferred = db.progress.pending.commit();
        Ansi::commit_transaction(db.raw()?)?;
        if db.progress.may_have_written {
            db.shared.committed.raise();
        }
        for work in deferred {
            db.queue(work);
        }
        Ok(())
    }

    fn transaction_manager_status_mut(db: &mut Db) -> &mut TransactionManagerStatus {
        match &mut db.link {
            Link::Connected(conn) => Ansi::transaction_manager_status_mut(&mut **conn),
            Link::Unused(status, _) => status,
        }
    }

    fn transaction<F, T, E>(db: &mut Db, work: F) -> Result<T, E>
    where
        F: FnOnce(&mut Db) -> Result<T, E>,
        E: From<DieselError>,
    {
        Self::begin_transaction(db)?;
        db.complete(work)
    }
}
