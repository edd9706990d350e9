//! Typed events, webhooks, jobs and history for Diesel models on PostgreSQL.

mod app;
mod db;
mod error;
mod log;
mod resource;
mod signal;
mod store;
mod suggest;
#[cfg(feature = "testing")]
pub mod testing;

pub use app::{Builder, Protobase};
pub use db::{Db, TransactionBuilder};
pub use error::{BoxError, Error, Result};
pub use resource::{Actor, Change, EventType, Filter, Operation, Resource, Source};
pub use store::Pool;

/// What most programs need.
pub mod prelude {
    pub use crate::{Actor, Change, Db, Operation, Protobase, Resource};
}

/// For the macros and the CLI. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::resource::{DecodeError, Descriptor, FieldDescriptor, Kind};
    pub use crate::store::{Schemas, Store, connect, quote, schema};
}
