//! `db`: a Diesel connection that knows its actor, with operations that listeners hear.

mod actor;
mod connection;
mod deferred;
mod effect;
mod handle;
pub(crate) mod listeners;
pub(crate) mod model;
mod operations;
mod shared;
mod sql;
mod transaction;
mod transaction_builder;

pub(crate) use actor::set_actor_sql;
pub use handle::Db;
pub(crate) use shared::{DbContext, ListenerSetup};
pub use transaction_builder::TransactionBuilder;
