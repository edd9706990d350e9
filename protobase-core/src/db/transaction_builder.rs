use diesel::result::Error as DieselError;

use super::handle::Db;

impl Db {
    /// Starts a transaction with an isolation level or an access mode, as
    /// [`diesel::PgConnection::build_transaction`] does.
    pub fn build_transaction(&mut self) -> TransactionBuilder<'_> {
        TransactionBuilder { db: self, isolation: "", access: "", deferrable: "" }
    }
}

/// The modes of a transaction, from [`Db::build_transaction`].
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct TransactionBuilder<'a> {
    db: &'a mut Db,
    isolation: &'static str,
    access: &'static str,
    deferrable: &'static str,
}

impl TransactionBuilder<'_> {
    /// `ISOLATION LEVEL READ COMMITTED`.
    pub fn read_committed(self) -> Self {
        Self { isolation: " ISOLATION LEVEL READ COMMITTED", ..self }
    }

    /// `ISOLATION LEVEL REPEATABLE READ`.
    pub fn repeatable_read(self) -> Self {
        Self { isolation: " ISOLATION LEVEL REPEATABLE READ", ..self }
    }

    /// `ISOLATION LEVEL SERIALIZABLE`.
    pub fn serializable(self) -> Self {
        Self { isolation: " ISOLATION LEVEL SERIALIZABLE", ..self }
    }

    /// `READ ONLY`.
    pub fn read_only(self) -> Self {
        Self { access: " READ ONLY", ..self }
    }

    /// `READ WRITE`.
    pub fn read_write(self) -> Self {
        Self { access: " READ WRITE", ..self }
    }

    /// `DEFERRABLE`.
    pub fn deferrable(self) -> Self {
        Self { deferrable: " DEFERRABLE", ..self }
    }

    /// Runs the work, and commits unless it fails. It is an error inside another transaction.
    pub fn run<T, E: From<DieselError>>(
        self,
        work: impl FnOnce(&mut Db) -> Result<T, E>,
    ) -> Result<T, E> {
        self.db.begin(&[self.isolation, self.access, self.deferrable].concat())?;
        self.db.complete(work)
    }
}
