use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{Bool, Text};
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::history::{History, RawChange};
use crate::store::catalog::Catalog;
use crate::store::{Pool, Store, WithRows, connect, fill};

/// Inspects and repairs a migrated database, beside any number of running workers.
#[derive(Debug, Clone)]
pub struct Operator {
    pub(crate) store: Store,
}

impl Operator {
    /// Works on this pool.
    pub fn new(pool: Pool) -> Result<Self> {
        let store = Store::open(pool)?;
        // Refuses a database whose format is newer than this build.
        Catalog::load(&store)?;
        Ok(Self { store })
    }

    /// Works on a small pool of its own.
    pub fn connect(url: &str) -> Result<Self> {
        Self::new(connect::pool(url, 2)?)
    }

    /// Reads the history of any resource, or of all.
    pub fn history(&self) -> History<RawChange> {
        History::raw(self.store.clone())
    }

    /// Whether any worker is alive. Without one, changes wait in the outbox.
    #[doc(hidden)]
    pub fn has_workers(&self) -> Result<bool> {
        let query = self.store.sql(
            "select exists (select from {jobs}.leases where expires_at > statement_timestamp())",
        );
        self.store.run(|conn| query.rows::<Bool>().get_result(conn))
    }

    /// A statement in which `{worker}` is the worker that serves the subscription `s`.
    pub(super) fn sql<'a>(&self, template: &str) -> BoxedSqlQuery<'a, Pg, SqlQuery> {
        self.store.sql(&fill(template, &[("worker", include_str!("subscriptions/worker.sql"))]))
    }
}

/// A statement's one value, which it builds as JSON text.
pub(super) fn fetch<T: DeserializeOwned>(
    store: &Store,
    query: BoxedSqlQuery<'_, Pg, SqlQuery>,
) -> Result<T> {
    parse(&store.run(|conn| query.rows::<Text>().get_result::<String>(conn))?)
}

/// As [`fetch`], in the caller's transaction.
pub(super) fn fetch_on<T: DeserializeOwned>(
    conn: &mut PgConnection,
    query: BoxedSqlQuery<'_, Pg, SqlQuery>,
) -> Result<T> {
    parse(&query.rows::<Text>().get_result::<String>(conn)?)
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Error::Stored(format!("Protobase's tables cannot be read: {error}")))
}
