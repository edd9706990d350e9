use jiff::Timestamp;

use super::{Change, Resource};

/// One of a resource's declared events, such as `Order::LARGE`.
pub struct EventType<R: Resource> {
    name: &'static str,
    condition: fn(&Change<R>) -> bool,
}

impl<R: Resource> EventType<R> {
    #[doc(hidden)]
    pub const fn new(name: &'static str, condition: fn(&Change<R>) -> bool) -> Self {
        Self { name, condition }
    }

    /// The name within its resource, such as `large`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Whether the change gives this event.
    pub fn matches(&self, change: &Change<R>) -> bool {
        (self.condition)(change)
    }
}

impl<R: Resource> Clone for EventType<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: Resource> Copy for EventType<R> {}

impl<R: Resource> std::fmt::Debug for EventType<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", R::descriptor().name, self.name)
    }
}

/// A checked condition on a record, made by `filter!`.
pub struct Filter<R: Resource> {
    text: &'static str,
    condition: fn(&R::Record, Timestamp) -> bool,
}

impl<R: Resource> Filter<R> {
    #[doc(hidden)]
    pub const fn new(text: &'static str, condition: fn(&R::Record, Timestamp) -> bool) -> Self {
        Self { text, condition }
    }

    /// Whether the record meets it, with `now()` standing for `now`.
    pub fn matches(&self, record: &R::Record, now: Timestamp) -> bool {
        (self.condition)(record, now)
    }
}

impl<R: Resource> std::fmt::Debug for Filter<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Filter").field(&self.text).finish()
    }
}
