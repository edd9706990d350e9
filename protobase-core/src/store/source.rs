//! The pool that connections come from.

use diesel::connection::{AnsiTransactionManager, TransactionManager};
use diesel::prelude::*;
use diesel::r2d2::{self, ConnectionManager};
use parking_lot::RwLock;

use super::connect;
use crate::error::Result;

/// The pool that Protobase works on.
pub type Pool = r2d2::Pool<ConnectionManager<PgConnection>>;
/// A connection lent by the [`Pool`].
pub type PooledConnection = r2d2::PooledConnection<ConnectionManager<PgConnection>>;

/// A thread that waits on a silent connection keeps its place in the pool. A pool that was made
/// from a URL can be replaced when it has lost too many; an application's own does not tell its URL.
pub struct Source {
    pool: RwLock<Pool>,
    url: Option<String>,
}

impl From<Pool> for Source {
    fn from(pool: Pool) -> Self {
        Self { pool: pool.into(), url: None }
    }
}

impl Source {
    pub fn connect(url: &str, size: u32) -> Result<Self> {
        Ok(Self { pool: connect::pool(url, size)?.into(), url: Some(url.into()) })
    }

    pub fn pool(&self) -> Pool {
        self.pool.read().clone()
    }

    pub fn is_replaceable(&self) -> bool {
        self.url.is_some()
    }

    /// Returns the pool that was replaced, if it could be.
    pub fn replace(&self) -> Result<Option<Pool>> {
        let Some(url) = &self.url else { return Ok(None) };
        let fresh = connect::pool(url, self.pool().max_size())?;
        Ok(Some(std::mem::replace(&mut self.pool.write(), fresh)))
    }
}

/// Closes the connection without waiting for the server. Its pool can then open another.
pub fn discard(mut conn: PooledConnection) {
    AnsiTransactionManager::transaction_manager_status_mut(&mut *conn).set_in_error();
}
