//! `db`: a Diesel connection that knows its actor, with operations that listeners hear.

mod actor;
mod connection;
mod context;
mod deferred;
mod effect;
mod handle;
pub(crate) mod listeners;
pub(crate) mod model;
mod operations;
mod sql;
mod transaction;
mod transaction_builder;

pub(crate) use actor::set_actor_sql;
pub(crate) use context::{DbContext, ListenerSetup};
pub use handle::Db;
pub use transaction_builder::TransactionBuilder;
