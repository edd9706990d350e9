//! Changes and events with no database, made by the code that makes the real ones.

use std::marker::PhantomData;
use std::sync::Arc;

use jiff::Timestamp;

use super::database::or_fail;
use crate::dispatch::{Folded, describe};
use crate::event::{AnyEvent, Decoder, Event, Registered, Stored};
use crate::jobs::Context;
use crate::log::Entry;
use crate::resource::{Actor, EventType, Resource};
use crate::store::catalog::Catalog;
use crate::suggest;

/// What a handler gets besides its event or job, on its first attempt. It has no database, so
/// [`Context::db`] and [`Context::enqueue`] fail.
pub fn context() -> Context<'static> {
    context_of_attempt(1)
}

/// As [`context`], on a later attempt.
pub fn context_of_attempt(attempt: u32) -> Context<'static> {
    Context::detached(None, attempt)
}

/// A made-up change, to see which events it gives and to call a handler with.
///
/// The operation, the changed fields and the tenant follow from the records, as they do in a real one.
#[must_use]
pub struct TestChange<R> {
    key: String,
    before: Option<String>,
    after: Option<String>,
    sensitive: Vec<String>,
    actor: Option<Actor>,
    time: Timestamp,
    resource: PhantomData<fn() -> R>,
}

impl<R: Resource> TestChange<R> {
    /// An insert.
    pub fn created(record: &R::Record) -> Self {
        Self { after: Some(image::<R>(record)), ..Self::of(record) }
    }

    /// An update, which is a delete or an undelete when it sets or clears the soft delete field.
    ///
    /// # Panics
    /// When the keys differ: that is a delete and a create.
    #[track_caller]
    pub fn updated(before: &R::Record, after: &R::Record) -> Self {
        let change = Self { before: Some(image::<R>(before)), ..Self::created(after) };
        assert!(
            change.key == Self::of(before).key,
            "a new key is a delete and a create: test those"
        );
        change
    }

    /// The removal of a row.
    pub fn deleted(record: &R::Record) -> Self {
        Self { before: Some(image::<R>(record)), ..Self::of(record) }
    }

    fn of(record: &R::Record) -> Self {
        let (resource, values) = (R::descriptor(), R::encode(record));
        let part = |column: &String| resource.visible().position(|field| field.column == *column);
        let key: Vec<&str> = resource.key.iter().filter_map(part).map(|at| &*values[at]).collect();
        Self {
            key: format!("[{}]", key.join(",")),
            before: None,
            after: None,
            sensitive: Vec::new(),
            actor: None,
            time: Timestamp::now(),
            resource: PhantomData,
        }
    }

    /// The update also changed this sensitive field, which no record shows.
    #[track_caller]
    pub fn changing(mut self, field: &str) -> Self {
        let sensitive = || R::descriptor().fields.iter().filter(|known| known.sensitive);
        let Some(found) = sensitive().find(|known| known.name == field) else {
            let remedy = suggest::remedy(field, sensitive().map(|known| known.name.as_str()));
            panic!("`{field}` is not one of the sensitive fields: {remedy}");
        };
        self.sensitive.push(found.column.clone());
        self
    }

    /// Made by this actor.
    pub fn by(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }

    /// Made at this time, which is also `now()` in filters.
    pub fn at(self, time: Timestamp) -> Self {
        Self { time, ..self }
    }

    /// The full names of the events that it gives, in the order of their declaration.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.events().iter().map(|event| event.name().into()).collect()
    }

    /// Whether it gives this event.
    #[track_caller]
    pub fn gives(&self, event: EventType<R>) -> bool {
        self.find(event).is_some()
    }

    /// This event, to call a handler with.
    ///
    /// # Panics
    /// When the change does not give it.
    #[track_caller]
    pub fn event(&self, event: EventType<R>) -> Event<R> {
        let Some(found) = self.find(event) else {
            panic!("the change does not give {event:?}; it gives {:?}", self.names());
        };
        found
    }

    /// Every event that it gives. An update that changes nothing gives none.
    #[track_caller]
    pub fn events(&self) -> Vec<Event<R>> {
        let Some(stored) = self.stored() else { return Vec::new() };
        let change = or_fail(stored.change(), "read the record back");
        let resource = &stored.decoder.resource;
        let given =
            resource.events.iter().enumerate().filter(|(at, _)| resource.matches(change, *at));
        let typed =
            |name: &Arc<str>| AnyEvent { name: name.clone(), stored: stored.clone() }.downcast();
        given.filter_map(|(_, name)| typed(name)).collect()
    }

    #[track_caller]
    fn find(&self, event: EventType<R>) -> Option<Event<R>> {
        let name = format!("{}.{}", R::descriptor().name, event.name());
        self.events().into_iter().find(|given| given.name() == name)
    }

    #[track_caller]
    fn stored(&self) -> Option<Arc<Stored>> {
        let raw = |json: &str| or_fail(serde_json::from_str(json), "encode the record");
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        let folded =
            Folded { before, after, sealed: self.sensitive.clone(), reported: &[], moved: &[] };
        let description = describe(&folded, R::descriptor())?;
        let entry = Entry {
            sequence: 1,
            resource: R::descriptor().name.as_str().into(),
            operation: description.operation,
            key: raw(&self.key),
            before: before.map(raw),
            after: after.map(raw),
            changed: description.changed,
            actor: self.actor.clone(),
            role: "postgres".into(),
            tenant: description.tenant,
            transaction: 1,
            started: self.time.as_microsecond(),
            written: self.time.as_microsecond(),
            ..Entry::default()
        };
        let decoder = Decoder::new(&Registered::of::<R>(), &Catalog::default());
        Some(Arc::new(Stored::new(decoder.into(), entry)))
    }
}

fn image<R: Resource>(record: &R::Record) -> String {
    let columns = R::descriptor().visible().map(|field| serde_json::json!(field.column));
    let pairs: Vec<_> =
        columns.zip(R::encode(record)).map(|(name, value)| format!("{name}:{value}")).collect();
    format!("{{{}}}", pairs.join(","))
}

impl<R> std::fmt::Debug for TestChange<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestChange")
            .field("before", &self.before)
            .field("after", &self.after)
            .finish_non_exhaustive()
    }
}
