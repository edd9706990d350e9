use std::sync::Arc;

use super::AnyEvent;
use crate::resource::{Change, Operation, Resource};

/// An event of one resource. It dereferences to its [`Change`]: `event.after`, `event.changed`.
pub struct Event<R: Resource> {
    any: AnyEvent,
    change: Arc<Change<R>>,
}

impl AnyEvent {
    /// The typed event, if it is one of `R`. `<resource>.erased` has no record, and gives `None`.
    pub fn downcast<R: Resource>(&self) -> Option<Event<R>> {
        if self.operation() == Operation::Erase {
            return None;
        }
        let change = self.stored.change().ok()?.clone().downcast().ok()?;
        Some(Event { any: self.clone(), change })
    }
}

impl<R: Resource> Event<R> {
    /// The id, such as `evt_647c9d3b1a2f0-1042_statusChanged`. It is the same in every retry and subscription.
    pub fn id(&self) -> String {
        self.any.id()
    }

    /// The full name, such as `orders.statusChanged`.
    pub fn name(&self) -> &str {
        self.any.name()
    }

    /// The same event without its type, which has its key and its JSON.
    pub fn as_any(&self) -> &AnyEvent {
        &self.any
    }
}

impl<R: Resource> std::ops::Deref for Event<R> {
    type Target = Change<R>;

    fn deref(&self) -> &Change<R> {
        &self.change
    }
}

impl<R: Resource> Clone for Event<R> {
    fn clone(&self) -> Self {
        Self { any: self.any.clone(), change: self.change.clone() }
    }
}

impl<R: Resource> std::fmt::Debug for Event<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Event").field("name", &self.name()).field("change", &self.change).finish()
    }
}
