//! Describing a subscription.

use std::sync::Arc;
use std::time::Duration;

use diesel::PgConnection;

use super::erased::{self, OnErased};
use super::selection::RecordFilter;
use super::subscriber::Target;
use crate::error::{BoxError, Result};
use crate::event::{AnyEvent, Event, Registered};
use crate::jobs::{Context, JobOptions, Retry};
use crate::resource::{Change, EventType, Filter, Operation, Resource};

/// Which events go where. `E` is what its handler gets: an [`Event`] or an [`AnyEvent`].
///
/// The name is durable: the subscription's place in the log and its retries are stored under it.
/// Mistakes are reported by [`Builder::build`](crate::Builder::build).
///
/// ```
/// use protobase::prelude::*;
/// # diesel::table! { orders (id) { id -> Int4, total -> Int4 } }
/// # #[derive(Resource)]
/// # #[events(crud)]
/// # struct Order { id: i32, total: i32 }
///
/// fn announce() -> Subscription<Event<Order>> {
///     Subscription::on("announce", Order::CREATED).run(|event, _| {
///         println!("order {} came in", event.record().id);
///         Ok(())
///     })
/// }
/// # fn main() {}
/// ```
#[must_use]
pub struct Subscription<E> {
    pub(super) spec: Spec,
    view: fn(&AnyEvent) -> Option<E>,
}

/// A subscription as described, with its event type erased.
#[derive(Default)]
pub struct Spec {
    pub(super) name: String,
    pub(super) patterns: Vec<String>,
    /// The resources that its types name.
    pub resources: Vec<Registered>,
    pub(super) filters: Vec<RecordFilter>,
    pub(super) tenant: Option<String>,
    pub(super) targets: Vec<Result<Target, String>>,
    pub(super) options: JobOptions,
    pub(super) concurrency: Option<usize>,
    pub(super) retry: Option<Retry>,
    pub(super) rate: Option<(u32, Duration)>,
    pub(super) unordered: bool,
    pub(super) renamed_from: Option<String>,
    pub(super) on_erased: Option<Arc<OnErased>>,
    /// Whether its target only passes the JSON on, and needs no typed record.
    pub(super) takes_stored_json: bool,
}

impl<R: Resource> Subscription<Event<R>> {
    /// To one event, such as `Order::LARGE`.
    pub fn on(name: impl Into<String>, event: EventType<R>) -> Self {
        Self::typed(name.into(), event.name())
    }

    /// To every event of a resource: `Subscription::<Event<Order>>::all("index")`.
    pub fn all(name: impl Into<String>) -> Self {
        Self::typed(name.into(), "*")
    }

    /// To this event too.
    pub fn and(mut self, event: EventType<R>) -> Self {
        self.spec.patterns.push(format!("{}.{}", R::descriptor().name, event.name()));
        self
    }

    fn typed(name: String, event: &str) -> Self {
        let patterns = vec![format!("{}.{event}", R::descriptor().name)];
        let spec =
            Spec { name, patterns, resources: vec![Registered::of::<R>()], ..Spec::default() };
        Self { spec, view: AnyEvent::downcast }
    }
}

impl Subscription<AnyEvent> {
    /// To the events that a pattern matches: an exact name such as `orders.large`, `orders.*`, or `*`.
    pub fn matching(name: impl Into<String>, pattern: &str) -> Self {
        let spec = Spec { name: name.into(), ..Spec::default() };
        Self { spec, view: |event| Some(event.clone()) }.and(pattern)
    }

    /// To the events that this pattern matches too.
    pub fn and(mut self, pattern: &str) -> Self {
        self.spec.patterns.push(pattern.trim().into());
        self
    }
}

impl<E: 'static> Subscription<E> {
    /// Calls `handler` for each event. An error or a panic is retried.
    pub fn run(
        self,
        handler: impl Fn(&E, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let view = self.view;
        self.target(Target::each(move |event, context| handler(&seen(view, event)?, context)))
    }

    /// Calls `handler` with up to `size` events that are ready, each record's in order. If it fails,
    /// they are retried one by one.
    pub fn run_batch(
        self,
        size: usize,
        handler: impl Fn(&[E], &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let view = self.view;
        let call = move |events: &[AnyEvent], context: &Context<'_>| {
            let events: Result<Vec<E>, _> = events.iter().map(|event| seen(view, event)).collect();
            handler(&events?, context)
        };
        self.target(Target::Call { batch: size, call: Box::new(call) })
    }

    /// Calls `handler` for one event at a time, inside the READ COMMITTED transaction that
    /// acknowledges its change. What it writes on the connection happens exactly once.
    pub fn run_in_transaction(
        self,
        handler: impl Fn(&E, &mut PgConnection, &Context<'_>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let view = self.view;
        self.target(Target::InTransaction(Box::new(move |event, conn, context| {
            handler(&seen(view, event)?, conn, context)
        })))
    }

    /// Of this resource's events, only those whose record meets the filter: the record after the
    /// change, or before it when the row is gone.
    pub fn filter<R: Resource>(mut self, filter: Filter<R>) -> Self {
        let accepts = Arc::new(move |change: &(dyn std::any::Any + Send + Sync)| {
            let change = change.downcast_ref::<Change<R>>();
            change.is_some_and(|change| filter.matches(change.record(), change.timestamp))
        });
        self.spec.filters.push(RecordFilter { resource: Registered::of::<R>(), accepts });
        self
    }

    /// Only the events of records whose tenant field has this value. A record that comes from or goes
    /// to another tenant is created or deleted, with no actor and no value of the other side.
    pub fn tenant(mut self, tenant: impl ToString) -> Self {
        self.spec.tenant = Some(tenant.to_string());
        self
    }

    /// How many deliveries run at once, across all workers, from 1 to 1024. The default is 8.
    /// [`run_in_transaction`](Self::run_in_transaction) is serial, and takes no other value than 1.
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.spec.concurrency = Some(concurrency);
        self
    }

    /// At most `calls` of the target in each `period`, evenly spaced, retries included.
    pub fn rate_limit(mut self, calls: u32, period: Duration) -> Self {
        self.spec.rate = Some((calls, period));
        self
    }

    /// What happens after a failure.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.spec.retry = Some(retry);
        self
    }

    /// When a handler that still runs counts as failed. Its thread is replaced, not stopped. The
    /// default is 15 minutes. The transaction of [`run_in_transaction`](Self::run_in_transaction)
    /// is ended.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.options.timeout = timeout;
        self
    }

    /// Lets a record's events overtake each other, so that a failed one holds nothing up.
    pub fn unordered(mut self) -> Self {
        self.spec.unordered = true;
        self
    }

    /// Takes over the backlog, retries and dead letters that are stored under an earlier name.
    pub fn renamed_from(mut self, name: impl Into<String>) -> Self {
        self.spec.renamed_from = Some(name.into());
        self
    }

    fn target(mut self, target: Target) -> Self {
        self.spec.targets.push(Ok(target));
        self
    }

    pub(crate) fn into_spec(self) -> Spec {
        self.spec
    }
}

/// A stored retry can be of another resource, if the subscription was changed to this one since.
fn seen<E>(view: fn(&AnyEvent) -> Option<E>, event: &AnyEvent) -> Result<E, BoxError> {
    view(event).ok_or_else(|| match event.operation() {
        Operation::Erase => erased::unhandled(event).into(),
        _ => format!("the handler does not take `{}`", event.name()).into(),
    })
}

impl<E> std::fmt::Debug for Subscription<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Spec { name, patterns, .. } = &self.spec;
        f.debug_struct("Subscription")
            .field("name", name)
            .field("patterns", patterns)
            .finish_non_exhaustive()
    }
}
