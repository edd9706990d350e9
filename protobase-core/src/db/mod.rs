//! `db`: a Diesel connection that knows its actor.

mod actor;
mod connection;
mod effect;
mod handle;
mod transaction;

pub(crate) use actor::set_actor_sql;
pub use handle::Db;
pub(crate) use handle::DbContext;
pub use transaction::TransactionBuilder;
