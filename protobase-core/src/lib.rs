//! Typed events, webhooks, jobs and history for Diesel models on PostgreSQL.
//!
//! Put [`#[derive(Resource)]`](macro@Resource) and `#[events(..)]` on a model and run
//! `cargo protobase migrate`. Every committed change, whoever wrote it, then reaches your
//! [`Subscription`]s as an [`Event`].
//!
//! | To | Start at |
//! |---|---|
//! | describe an application and start a worker | [`Protobase::builder`] |
//! | write with an actor, and listen in process | [`Db`], [`listeners`] |
//! | run work later or on a schedule | [`Job`], [`Schedule`] |
//! | ask who changed what | [`history`] |
//! | do from code what the CLI does | [`operate`] |
//!
//! The features are `webhooks` (default), `testing`, and one for each crate of field types: `chrono`,
//! `time`, `jiff`, `numeric`, `uuid`, `serde_json`, `ipnet` and `ipnetwork`. The manual is in the
//! repository's `docs` folder.

mod app;
mod bus;
mod capture;
mod db;
mod deliver;
mod dispatch;
mod error;
mod event;
mod field;
mod filter;
mod generated;
pub mod history;
mod jobs;
mod log;
mod migrate;
pub mod operate;
mod resource;
mod runtime;
mod signal;
mod store;
mod suggest;
#[cfg(feature = "testing")]
pub mod testing;
mod worker;

pub use app::{Builder, Protobase};
pub use db::listeners::Listener;
pub use db::model::Model;
pub use db::{Db, TransactionBuilder};
pub use deliver::Subscription;
#[cfg(feature = "webhooks")]
pub use deliver::Webhook;
pub use error::{BoxError, Error, Result};
pub use event::{AnyEvent, Event};
pub use field::Field;
#[cfg(feature = "webhooks")]
pub use http;
pub use jiff::Timestamp;
pub use jobs::{Context, Job, JobOptions, NewJob, Retry, Schedule};
/// # Example
///
/// ```
/// #[derive(Debug, Clone, protobase::Field)]
/// struct OrderId(i64);
/// # fn main() {}
/// ```
pub use protobase_derive::Field;
/// # Example
///
/// ```
/// diesel::table! {
///     orders (id) {
///         id -> Int4,
///         total -> Int4,
///     }
/// }
///
/// #[derive(protobase::Resource)]
/// #[events(crud, becomes("large", "total > 1000"))]
/// struct Order {
///     id: i32,
///     total: i32,
/// }
/// # fn main() {}
/// ```
pub use protobase_derive::Resource;
/// # Example
///
/// ```
/// use protobase::prelude::*;
/// # diesel::table! { orders (id) { id -> Int4, total -> Int4 } }
/// # #[derive(Resource)]
/// # #[events(crud)]
/// # struct Order { id: i32, total: i32 }
///
/// fn large_orders() -> Subscription<Event<Order>> {
///     Subscription::on("review", Order::CREATED).filter(filter!(Order, "total > 1000"))
/// }
/// # fn main() {}
/// ```
pub use protobase_derive::filter;
/// # Example
///
/// ```
/// use protobase::listeners::{Before, Create};
/// use protobase::prelude::*;
/// # use diesel::prelude::*;
/// # diesel::table! { users (id) { id -> Int4, email -> Text } }
/// # #[derive(Debug, Clone, Queryable, Selectable, Resource)]
/// # #[diesel(table_name = users)]
/// # pub struct User { pub id: i32, pub email: String }
///
/// struct Accounts;
///
/// #[listener]
/// impl Accounts {
///     #[on("before.User.create")]
///     fn normalise(&self, ctx: &mut Before<User, Create>) -> Result<(), protobase::BoxError> {
///         if let Some(email) = &mut ctx.data.draft_mut()?.email {
///             *email = email.to_lowercase();
///         }
///         Ok(())
///     }
/// }
/// # fn main() {}
/// ```
pub use protobase_derive::listener;
pub use resource::{Actor, Change, EventType, Filter, Operation, Resource, Source};
pub use runtime::Failure;
pub use store::Pool;
pub use worker::{Health, Worker};

/// Typed patterns, and the contexts that listeners are given.
pub mod listeners {
    pub use crate::bus::{Action, ListenerHandle, Phase};
    pub use crate::db::listeners::operation::*;
    pub use crate::db::listeners::{
        After, AnyContext, Arguments, Before, ContextOf, Created, Custom, Data, Deleted,
        IntoListeners, Listener, On, Pattern, Updated, after, before, created, custom, deleted,
        updated,
    };
}

/// What the operations of [`Db`] take. Diesel's types and the generated drafts implement these.
pub mod operations {
    pub use crate::db::model::{
        Aggregation, Changes, Conflict, Find, Loadable, NewRow, Predicate, Read, Target, Writable,
    };
}

/// What most programs need.
pub mod prelude {
    pub use crate::{
        Actor, AnyEvent, Change, Db, Event, Field, Job, Listener, NewJob, Operation, Protobase,
        Resource, Retry, Schedule, Subscription, filter, listener,
    };
}

/// For the macros and the CLI. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::capture::key::key_from_text;
    pub use crate::capture::snapshot::snapshot;
    pub use crate::db::listeners::{ContextKind, ListenerOutput, wildcard};
    pub use crate::db::model::draft;
    pub use crate::generated::*;
    pub use crate::migrate::lock::Lock;
    pub use crate::migrate::{Migration, Plan, drift, inspect, install, plan, resource_sql};
    pub use crate::resource::{Descriptor, Embedded, FieldDescriptor, Kind, scan};
    pub use crate::store::{Schemas, connect, quote};
    pub use crate::suggest::remedy;
}
