use std::sync::Arc;

use diesel::connection::{Instrumentation, TransactionManagerStatus};
use diesel::prelude::*;
use diesel::result::{DatabaseErrorKind, Error as DieselError};

use super::transaction::Progress;
use crate::error::Result;
use crate::resource::Actor;
use crate::signal::Signal;
use crate::store::{PooledConnection, Store};

/// What every [`Db`] of an application shares. Clones are cheap.
#[derive(Debug, Clone)]
pub(crate) struct DbContext(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Store,
    committed: Signal,
}

impl DbContext {
    /// `committed` is raised after each commit that may have written.
    pub fn new(store: Store, committed: Signal) -> Self {
        Self(Arc::new(Shared { store, committed }))
    }

    /// A `db` with a connection from the pool.
    pub fn connect(&self) -> Result<Db> {
        let mut db = self.connect_on_first_use();
        db.link = Link::Connected(self.store().pool().get()?);
        Ok(db)
    }

    /// A `db` for code that may never use it.
    pub fn connect_on_first_use(&self) -> Db {
        Db {
            context: self.clone(),
            link: Link::Unused(TransactionManagerStatus::default(), None),
            actor: None,
            progress: Progress::default(),
        }
    }

    pub(super) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(super) fn committed(&self) -> &Signal {
        &self.0.committed
    }
}

/// A connection from the app's pool, which it returns when dropped.
///
/// It is a Diesel [`Connection`], so every Diesel statement runs on it. Its writes carry its
/// actor, and its commits wake this process's worker at once.
pub struct Db {
    pub(super) context: DbContext,
    pub(super) link: Link,
    pub(super) actor: Option<Actor>,
    pub(super) progress: Progress,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Link {
    Connected(PooledConnection),
    /// With what Diesel can ask of a connection and cannot be refused.
    Unused(TransactionManagerStatus, Option<Box<dyn Instrumentation>>),
}

impl Db {
    /// Names who is writing. Events and history show the actor, with `api` as their source.
    #[must_use]
    pub fn acting_as(mut self, actor: Actor) -> Self {
        self.actor = Some(actor);
        self.progress.actor_is_set = false;
        self
    }

    /// Who is writing.
    pub fn actor(&self) -> Option<&Actor> {
        self.actor.as_ref()
    }

    /// Lends the connection to code that takes a `&mut PgConnection`.
    ///
    /// The work joins the open transaction, or else gets its own, so its writes carry the actor.
    pub fn with_connection<T, E: From<DieselError>>(
        &mut self,
        work: impl FnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        let lend = |db: &mut Self| {
            db.progress.may_have_written = true;
            db.progress.may_be_aborted = true;
            work(db.ready()?)
        };
        if self.in_transaction() { lend(self) } else { self.transaction(lend) }
    }

    /// The connection as it is, taken from the pool if need be.
    pub(super) fn raw(&mut self) -> QueryResult<&mut PgConnection> {
        match self.link {
            Link::Connected(ref mut conn) => Ok(conn),
            Link::Unused(..) => {
                let conn = self.context.store().pool().get().map_err(|error| {
                    let message = crate::Error::Pool(error).to_string();
                    DieselError::DatabaseError(
                        DatabaseErrorKind::UnableToSendCommand,
                        Box::new(message),
                    )
                })?;
                self.link = Link::Connected(conn);
                self.raw()
            }
        }
    }
}

impl std::fmt::Debug for Db {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Db").field("actor", &self.actor).finish_non_exhaustive()
    }
}
