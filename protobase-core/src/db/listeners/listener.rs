use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::firing::Handler;
use super::patterns::{ContextKind, ContextOf, Pattern, Wanted};
use crate::bus::{BEFORE_ALWAYS_BLOCKS, ListenerHandle, Phase, Registration, Selector};
use crate::error::{BoxError, Error, Result};
use crate::resource::Descriptor;

/// A closure, its pattern and its options, for [`Builder::listen`](crate::Builder::listen).
#[must_use = "a listener hears nothing until it is passed to `listen`"]
pub struct Listener {
    wanted: Wanted,
    priority: i32,
    blocking: Option<bool>,
    once: bool,
    removed: Arc<AtomicBool>,
    handler: Handler,
}

impl Listener {
    /// Calls the handler for each event that the pattern matches.
    pub fn on<P: Pattern>(
        pattern: P,
        handler: impl Fn(&mut ContextOf<'_, P>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            wanted: pattern.wanted(),
            priority: 0,
            blocking: None,
            once: false,
            removed: Arc::default(),
            handler: erase::<P::Context>(handler),
        }
    }

    /// Higher runs first. The default is 0.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// A blocking listener runs on the caller's connection, and its error fails the operation. A
    /// non-blocking one runs in the background after the outermost commit, and its error is logged.
    ///
    /// By default only `after` listeners are non-blocking. A `before` listener must block.
    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking: Some(blocking), ..self }
    }

    /// Removes it when it is first called.
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// What removes it later.
    pub fn handle(&self) -> ListenerHandle {
        ListenerHandle(vec![self.removed.clone()])
    }

    pub(in crate::db) fn check(
        self,
        models: &[&'static Descriptor],
    ) -> Result<Registration<Handler>> {
        let Self { wanted, priority, blocking, once, removed, handler } = self;
        let selector = match wanted {
            Wanted::Text(pattern) => Selector::parse(&pattern, models)?,
            Wanted::Selector(selector) => selector,
        };
        let blocking = blocking.unwrap_or(selector.phase() != Some(Phase::After));
        if !blocking && selector.phase() == Some(Phase::Before) {
            return Err(Error::Invalid(BEFORE_ALWAYS_BLOCKS.into()));
        }
        Ok(Registration { selector, priority, blocking, once, removed, handler })
    }
}

fn erase<C: ContextKind>(
    handler: impl Fn(&mut C::At<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Handler {
    Box::new(move |db, payload| {
        C::with(db, payload, &handler).expect("a selector lets only its own events through")
    })
}

impl std::fmt::Debug for Listener {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Listener").field("priority", &self.priority).finish_non_exhaustive()
    }
}

/// A [`Listener`], or a type whose `impl` block has [`#[listener]`](crate::listener).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no listeners",
    note = "pass a `Listener::on(..)`, or put `#[listener]` on the `impl` block with its `#[on]` methods"
)]
pub trait IntoListeners {
    /// Its listeners, in the order of their registration.
    fn into_listeners(self) -> Vec<Listener>;
}

impl IntoListeners for Listener {
    fn into_listeners(self) -> Vec<Listener> {
        vec![self]
    }
}

/// What an `#[on]` method can return.
#[diagnostic::on_unimplemented(
    message = "a listener cannot return `{Self}`",
    note = "return nothing, or `Result<(), E>` for an error type `E` that is `Send + Sync`"
)]
pub trait ListenerOutput {
    fn into_result(self) -> Result<(), BoxError>;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> ListenerOutput for Result<(), E> {
    fn into_result(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}
