use std::sync::Arc;

use parking_lot::Mutex;

use crate::deliver::Subscription;
use crate::event::{AnyEvent, Event};
use crate::resource::{EventType, Resource};

/// Keeps the events that it is sent. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<AnyEvent>>>);

impl Recorder {
    /// A recorder with no events yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A subscription that records the events that a pattern matches, such as `*`.
    pub fn subscription(&self, name: &str, pattern: &str) -> Subscription<AnyEvent> {
        let events = self.0.clone();
        Subscription::matching(name, pattern).concurrency(1).run(move |event, _| {
            events.lock().push(event.clone());
            Ok(())
        })
    }

    /// The events in the order of their changes, and a change's in the order of their declaration.
    pub fn events(&self) -> Vec<AnyEvent> {
        let mut events = self.0.lock().clone();
        // Different records' events can overtake each other, which would make tests flaky.
        events.sort_by_key(AnyEvent::sequence);
        events
    }

    /// The events of one resource, typed.
    pub fn events_of<R: Resource>(&self) -> Vec<Event<R>> {
        self.events().iter().filter_map(AnyEvent::downcast).collect()
    }

    /// Forgets the events so far.
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// Asserts that the events have exactly these full names, in this order.
    #[track_caller]
    pub fn assert_events(&self, expected: &[&str]) {
        let events = self.events();
        let recorded: Vec<_> = events.iter().map(AnyEvent::name).collect();
        assert!(recorded == expected, "expected the events {expected:?}{}", self.listing());
    }

    /// Asserts that this event came exactly once, and returns it.
    #[track_caller]
    pub fn assert_once<R: Resource>(&self, event: EventType<R>) -> Event<R> {
        let mut found = self.named(event);
        assert!(found.len() == 1, "expected {event:?} once{}", self.listing());
        found.remove(0)
    }

    /// Asserts that this event did not come.
    #[track_caller]
    pub fn assert_never<R: Resource>(&self, event: EventType<R>) {
        assert!(self.named(event).is_empty(), "expected no {event:?}{}", self.listing());
    }

    fn named<R: Resource>(&self, event: EventType<R>) -> Vec<Event<R>> {
        let name = format!("{}.{}", R::descriptor().name, event.name());
        self.events_of().into_iter().filter(|recorded| recorded.name() == name).collect()
    }

    fn listing(&self) -> String {
        let line = |event: &AnyEvent| format!("\n  {} {}", event.name(), event.key());
        match self.events().iter().map(line).collect::<String>() {
            lines if lines.is_empty() => {
                ", but none was recorded; did the test call `run_until_idle()`?".into()
            }
            lines => format!(", but these were recorded:{lines}"),
        }
    }
}
