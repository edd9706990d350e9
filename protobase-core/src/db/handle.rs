use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use diesel::connection::{
    AnsiTransactionManager as Ansi, Instrumentation, TransactionManager, TransactionManagerStatus,
};
use diesel::prelude::*;
use diesel::result::{DatabaseErrorKind, Error as DieselError};

use super::shared::Shared;
use super::transaction::Progress;
use crate::resource::Actor;
use crate::store::PooledConnection;

/// A connection from the app's pool, which it returns when dropped.
///
/// It is a Diesel [`Connection`], so every Diesel statement runs on it. Its writes carry its
/// actor, and its commits wake this process's worker at once.
///
/// Listeners hear only its own operations, such as [`create`](Self::create) and
/// [`find_many`](Self::find_many).
///
/// ```
/// use diesel::prelude::*;
/// use protobase::prelude::*;
/// # diesel::table! { orders (id) { id -> Int4 } }
///
/// fn remove(app: &Protobase, id: i32) -> protobase::Result<usize> {
///     let mut db = app.db()?.acting_as(Actor::with_id("u_42"));
///     Ok(diesel::delete(orders::table.find(id)).execute(&mut db)?)
/// }
/// # fn main() {}
/// ```
pub struct Db {
    pub(super) shared: Arc<Shared>,
    pub(super) link: Link,
    pub(super) actor: Option<Actor>,
    pub(super) progress: Progress,
    /// How many listeners' calls led to the code that is running.
    pub(super) listener_depth: u32,
}

pub(super) enum Link {
    Connected(PooledConnection),
    /// With what Diesel can ask of a connection and cannot be refused.
    Unused(TransactionManagerStatus, Option<Box<dyn Instrumentation>>),
}

impl Db {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let link = Link::Unused(TransactionManagerStatus::default(), None);
        Self { shared, link, actor: None, progress: Progress::default(), listener_depth: 0 }
    }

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
            db.ready()?;
            let (depth, conn) = (db.depth(), db.raw()?);
            catch_unwind(AssertUnwindSafe(|| work(conn))).unwrap_or_else(|panic| {
                // Diesel's own `transaction` leaves its savepoint open on a panic.
                for _ in depth..db.depth() {
                    let _ = db.raw().and_then(Ansi::rollback_transaction);
                }
                resume_unwind(panic)
            })
        };
        if self.in_transaction() { lend(self) } else { self.transaction(lend) }
    }

    /// The connection as it is, taken from the pool if need be.
    pub(super) fn raw(&mut self) -> QueryResult<&mut PgConnection> {
        match self.link {
            Link::Connected(ref mut conn) => Ok(conn),
            Link::Unused(..) => {
                let conn = self.shared.store.pool().get().map_err(|error| {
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
