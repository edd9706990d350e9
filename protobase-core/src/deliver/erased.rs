//! Who takes a subscription's `<resource>.erased` events.

use std::sync::Arc;

use super::Subscription;
use super::subscriber::Target;
use crate::error::BoxError;
use crate::event::AnyEvent;
use crate::jobs::Context;
use crate::resource::Operation;
use crate::runtime::Failure;

pub type OnErased = dyn Fn(&AnyEvent, &Context<'_>) -> Result<(), BoxError> + Send + Sync;

impl<E> Subscription<E> {
    /// Calls `handler` for `<resource>.erased`: a record was [erased](crate::operate::Operator::erase)
    /// before this subscription had all of its changes, so any copy of it should go. The event has
    /// the [key](AnyEvent::key) and the [tenant](AnyEvent::tenant) alone, and no filter holds it back.
    ///
    /// Without it, a webhook or a handler of [`AnyEvent`] gets that event like any other, and for a
    /// typed handler it is a dead letter.
    pub fn on_erased(
        mut self,
        handler: impl Fn(&AnyEvent, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.spec.on_erased = Some(Arc::new(handler));
        self
    }
}

/// The failure of a typed handler that is given such an event.
pub fn unhandled(event: &AnyEvent) -> Failure {
    Failure::permanent(format!(
        "`{}` has no record for a typed handler: take it with `.on_erased(..)` and retry this job, \
         or discard it if the handler keeps no copy of the record",
        event.name()
    ))
}

/// Sends those events past the target, to `on_erased`. They are jobs, so each comes alone.
pub fn diverted(target: Target, on_erased: Arc<OnErased>) -> Target {
    let is_erased = |event: &AnyEvent| event.operation() == Operation::Erase;
    match target {
        Target::Call { batch, call } => {
            let call = move |events: &[AnyEvent], context: &Context<'_>| match events {
                [event] if is_erased(event) => on_erased(event, context),
                _ => call(events, context),
            };
            Target::Call { batch, call: Box::new(call) }
        }
        Target::InTransaction(call) => {
            Target::InTransaction(Box::new(move |event, conn, context| {
                if is_erased(event) {
                    on_erased(event, context)
                } else {
                    call(event, conn, context)
                }
            }))
        }
    }
}
