//! The application: resources, subscriptions, jobs and listeners, checked against the database.

mod builder;
mod db;
mod listeners;

use std::sync::Arc;

pub use builder::Builder;

use crate::signal::Signal;
use crate::store::{Pool, Store};

/// A built application. Clones are cheap and share everything.
#[derive(Debug, Clone)]
pub struct Protobase {
    pub(crate) store: Store,
    /// Raised after a commit through `db`.
    pub(crate) committed: Signal,
    pub(crate) db: crate::db::DbContext,
    pub(crate) resources: Arc<[&'static crate::resource::Descriptor]>,
}

impl Protobase {
    /// Starts describing an application on the app's own pool.
    pub fn builder(pool: Pool) -> Builder {
        Builder::new(pool)
    }
}
