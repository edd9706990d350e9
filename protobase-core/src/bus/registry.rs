//! The listeners, in the order they run.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use super::topic::Selector;

/// Removes listeners. Dropping it leaves them in place.
#[derive(Debug, Clone)]
pub struct ListenerHandle(pub(crate) Vec<Arc<AtomicBool>>);

impl ListenerHandle {
    /// Stops them from being called, also for events that are already queued.
    pub fn remove(&self) {
        for removed in &self.0 {
            removed.store(true, Ordering::SeqCst);
        }
    }
}

/// A listener whose pattern and options have been checked.
pub struct Registration<H> {
    pub selector: Selector,
    pub priority: i32,
    pub blocking: bool,
    pub once: bool,
    pub removed: Arc<AtomicBool>,
    pub handler: H,
}

impl<H> Registration<H> {
    /// Whether to call it now. Of several threads, only one gets to call a `once` listener.
    pub fn claim(&self) -> bool {
        if self.once { !self.removed.swap(true, Ordering::SeqCst) } else { !self.is_removed() }
    }

    fn is_removed(&self) -> bool {
        self.removed.load(Ordering::SeqCst)
    }
}

pub struct Registry<H>(RwLock<Vec<Arc<Registration<H>>>>);

impl<H> Default for Registry<H> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<H> Registry<H> {
    pub fn add(&self, added: Vec<Registration<H>>) {
        let mut listeners = self.0.write();
        let removed: Vec<_> = listeners.extract_if(.., |listener| listener.is_removed()).collect();
        listeners.extend(added.into_iter().map(Arc::new));
        // The sort is stable, so the last tie goes by registration.
        listeners.sort_by_key(|listener| (Reverse(listener.priority), listener.selector.breadth()));
        drop(listeners);
        // Dropping a handler runs the user's code, which must not find the lock held.
        drop(removed);
    }

    /// Shows each listener in order. `visit` must not call one, since the lock is held.
    pub fn visit(&self, visit: impl FnMut(&Arc<Registration<H>>)) {
        self.0.read().iter().filter(|listener| !listener.is_removed()).for_each(visit);
    }
}
