use super::Protobase;
use crate::error::Result;
use crate::resource::{Descriptor, Resource};
use crate::signal::Signal;
use crate::store::{Pool, Store};

/// Describes an application. Mistakes are reported by [`build`](Self::build).
#[must_use]
pub struct Builder {
    pool: Pool,
    resources: Vec<&'static Descriptor>,
    pub(super) listeners: crate::db::ListenerSetup,
}

impl Builder {
    pub(super) fn new(pool: Pool) -> Self {
        Self { pool, resources: Vec::new(), listeners: Default::default() }
    }

    /// Adds a resource.
    pub fn resource<R: Resource>(mut self) -> Self {
        self.resources.push(R::descriptor());
        self
    }

    /// Checks the application against the database.
    pub fn build(self) -> Result<Protobase> {
        let store = Store::open(self.pool)?;
        let committed = Signal::default();
        let db = crate::db::DbContext::new(
            store.clone(),
            committed.clone(),
            &self.resources,
            self.listeners,
        )?;
        Ok(Protobase { store, committed, db, resources: self.resources.into() })
    }
}
