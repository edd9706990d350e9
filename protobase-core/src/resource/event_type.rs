use jiff::Timestamp;

use super::change::is_among;
use super::{Change, Operation, Resource};

/// A compiled filter: whether a record meets it, with `now()` standing for the timestamp.
type Condition<R> = fn(&<R as Resource>::Record, Timestamp) -> bool;

/// One of a resource's declared events, such as `Order::LARGE`.
pub struct EventType<R: Resource> {
    name: &'static str,
    /// `None` for `becomes`, whose condition is `when`.
    operation: Option<Operation>,
    when: Option<Condition<R>>,
    from: Option<Condition<R>>,
    changed: &'static [&'static str],
    code: Option<fn(&Change<R>) -> bool>,
}

impl<R: Resource> EventType<R> {
    /// The name within its resource, such as `large`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Whether the change gives this event.
    pub fn matches(&self, change: &Change<R>) -> bool {
        let meets = |condition: Option<Condition<R>>, record: &Option<R::Record>| {
            condition.is_none_or(|holds| {
                record.as_ref().is_some_and(|record| holds(record, change.timestamp))
            })
        };
        let was_met_before = || {
            self.operation.is_none()
                && change.operation == Operation::Update
                && meets(self.when, &change.before)
        };
        self.decide(change.operation, &change.changed).unwrap_or_else(|| {
            !was_met_before()
                && meets(self.when, &change.after)
                && meets(self.from, &change.before)
                && self.code.is_none_or(|code| code(change))
        })
    }

    /// Whether a change gives this event, if that can be told without its records.
    pub(crate) fn decide(&self, operation: Operation, changed: &[String]) -> Option<bool> {
        let occurred = match self.operation {
            Some(declared) => declared == operation,
            None => matches!(operation, Operation::Create | Operation::Update),
        };
        let possible = occurred
            && (self.changed.is_empty() || self.changed.iter().any(|it| is_among(it, changed)));
        let has_conditions = self.when.is_some() || self.from.is_some() || self.code.is_some();
        (!(possible && has_conditions)).then_some(possible)
    }
}

#[doc(hidden)]
impl<R: Resource> EventType<R> {
    pub const fn on(name: &'static str, operation: Operation) -> Self {
        Self { name, operation: Some(operation), when: None, from: None, changed: &[], code: None }
    }

    pub const fn becomes(name: &'static str) -> Self {
        Self { operation: None, ..Self::on(name, Operation::Update) }
    }

    pub const fn when(self, condition: Condition<R>) -> Self {
        Self { when: Some(condition), ..self }
    }

    pub const fn from(self, condition: Condition<R>) -> Self {
        Self { from: Some(condition), ..self }
    }

    pub const fn changed(self, changed: &'static [&'static str]) -> Self {
        Self { changed, ..self }
    }

    pub const fn matching(self, code: fn(&Change<R>) -> bool) -> Self {
        Self { code: Some(code), ..self }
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
    condition: Condition<R>,
}

impl<R: Resource> Filter<R> {
    #[doc(hidden)]
    pub const fn new(text: &'static str, condition: Condition<R>) -> Self {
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

impl<R: Resource> Clone for Filter<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: Resource> Copy for Filter<R> {}
