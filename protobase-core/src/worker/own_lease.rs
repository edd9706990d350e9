use std::sync::Arc;

use parking_lot::Mutex;

use super::{Parts, balance};
use crate::error::Result;
use crate::runtime::Lease;

/// The lease that a worker's jobs are claimed under, and by which others know of it.
#[derive(Default)]
pub struct OwnLease(Mutex<Option<Arc<Lease>>>);

impl OwnLease {
    pub fn get(&self) -> Option<Arc<Lease>> {
        self.0.lock().clone().filter(|lease| !lease.is_lost())
    }

    pub fn ensure(&self, parts: &Parts) -> Result<()> {
        if self.get().is_none() {
            let leases = &parts.runtime.leases;
            let mut offers = parts.plan.schedule_rules();
            offers.extend(parts.plan.subscribers.iter().map(|it| balance::offer(it)));
            let lease = leases.acquire(&format!("worker:{}", leases.holder), &offers)?;
            *self.0.lock() = lease;
        }
        Ok(())
    }
}
