//! Calling the listeners of one event.

use std::any::{Any, TypeId};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::bus::{Registration, Topic};
use crate::db::Db;
use crate::db::sql::Fragment;
use crate::error::{BoxError, Error, Result, panic_message};

/// How long a chain of listeners may get, each set off by the one before.
const MAX_DEPTH: u32 = 16;

/// A listener's closure, with its context's type erased.
pub type Handler = Box<dyn Fn(&mut Db, Payload<'_>) -> Result<(), BoxError> + Send + Sync>;

/// An event, with its types erased.
pub struct Payload<'a> {
    pub(in crate::db) topic: Topic,
    pub(in crate::db) arguments: Option<&'a mut dyn Any>,
    /// The `WHERE` clause of a write.
    pub(in crate::db) target: Fragment<'a>,
    /// An operation's result, or a custom event.
    pub(in crate::db) result: Option<&'a dyn Any>,
    pub(in crate::db) before: Option<&'a dyn Any>,
    pub(in crate::db) after: Option<&'a dyn Any>,
}

impl Payload<'_> {
    pub(in crate::db) fn of(topic: Topic) -> Self {
        Self { topic, arguments: None, target: &(), result: None, before: None, after: None }
    }

    fn reborrow(&mut self) -> Payload<'_> {
        Payload { arguments: self.arguments.as_deref_mut(), ..*self }
    }
}

/// The listeners of one event, in order.
#[derive(Default)]
pub struct Audience {
    blocking: Vec<Arc<Registration<Handler>>>,
    background: Vec<Arc<Registration<Handler>>>,
}

impl Audience {
    pub fn admit(&mut self, listener: &Arc<Registration<Handler>>) {
        let list = if listener.blocking { &mut self.blocking } else { &mut self.background };
        list.push(listener.clone());
    }

    pub fn blocks(&self) -> bool {
        !self.blocking.is_empty()
    }

    pub fn follows_commit(&self) -> bool {
        !self.background.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.blocks() && !self.follows_commit()
    }

    /// Calls the blocking listeners, up to the first that fails.
    pub fn call_blocking(&self, db: &mut Db, mut payload: Payload<'_>) -> Result<()> {
        for listener in &self.blocking {
            call(listener, db, payload.reborrow()).map_err(|error| veto(payload.topic, error))?;
        }
        Ok(())
    }

    /// Calls every non-blocking listener. There is no caller left to tell of an error.
    pub fn call_background(&self, db: &mut Db, mut payload: Payload<'_>) {
        for listener in &self.background {
            if let Err(error) = call(listener, db, payload.reborrow()) {
                metrics::counter!("protobase_listener_failures_total").increment(1);
                tracing::error!(event = %payload.topic, %error, "a non-blocking listener failed");
            }
        }
    }
}

fn call(listener: &Registration<Handler>, db: &mut Db, event: Payload<'_>) -> Result<(), BoxError> {
    if !listener.claim() {
        return Ok(());
    }
    db.listener_depth += 1;
    let outcome = catch_unwind(AssertUnwindSafe(|| (listener.handler)(db, event)));
    db.listener_depth -= 1;
    outcome.unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic)).into()))
}

/// A veto or a misuse further down a chain of listeners reaches the caller as it is.
fn veto(topic: Topic, error: BoxError) -> Error {
    let error: BoxError = match error.downcast::<Error>() {
        Ok(ours) if matches!(*ours, Error::Vetoed { .. } | Error::Invalid(_)) => return *ours,
        Ok(ours) => ours,
        Err(theirs) => theirs,
    };
    Error::Vetoed { event: topic.to_string(), error }
}

impl Db {
    /// Fires one of the app's own events, for the listeners of its type.
    ///
    /// Blocking listeners run now, and the first error is returned. Non-blocking ones run once the
    /// open transaction, if there is one, has committed.
    pub fn emit<E: Send + 'static>(&mut self, event: E) -> Result<()> {
        let topic = Topic::Custom(TypeId::of::<E>(), std::any::type_name::<E>());
        let mut audience = Audience::default();
        self.shared.listeners.visit(|listener| {
            if listener.selector.matches(&topic) {
                audience.admit(listener);
            }
        });
        if !audience.is_empty() {
            self.check_listener_depth(&topic)?;
        }
        audience.call_blocking(self, Payload { result: Some(&event), ..Payload::of(topic) })?;
        if audience.follows_commit() {
            self.after_commit(move |db| {
                audience
                    .call_background(db, Payload { result: Some(&event), ..Payload::of(topic) });
            });
        }
        Ok(())
    }

    pub(in crate::db) fn check_listener_depth(&self, cause: &dyn std::fmt::Display) -> Result<()> {
        if self.listener_depth < MAX_DEPTH {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "listeners set each other off more than {MAX_DEPTH} deep, at `{cause}`: end the cycle \
             with a condition, or write with a plain Diesel statement, which no listener hears"
        )))
    }
}
