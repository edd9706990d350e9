use std::sync::Arc;

use parking_lot::Mutex;

use super::Parts;
use crate::error::Result;
use crate::runtime::{Lease, Purpose, Runtime};

/// The lease that a worker's jobs are claimed under, and by which others know of it.
#[derive(Default)]
pub struct OwnLease(Mutex<Option<Arc<Lease>>>);

impl OwnLease {
    pub fn get(&self) -> Option<Arc<Lease>> {
        self.0.lock().clone().filter(|lease| !lease.is_lost())
    }

    pub fn ensure(&self, parts: &Parts, runtime: &Runtime) -> Result<()> {
        if self.get().is_none() {
            let lease = runtime.leases.acquire(Purpose::Worker, &parts.plan.offers())?;
            *self.0.lock() = lease;
        }
        Ok(())
    }
}
