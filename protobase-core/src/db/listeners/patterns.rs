//! Patterns, and the context that each kind gives its listener.

use std::any::TypeId;
use std::marker::PhantomData;

use super::arguments::Data;
use super::contexts::{After, Before, Created, Custom, Deleted, Updated};
use super::firing::Payload;
use super::operation::DbOperation;
use super::wildcard::AnyContext;
use crate::bus::{Action, Phase, Selector, Topic};
use crate::db::Db;
use crate::db::model::Model;
use crate::resource::Descriptor;

/// What a listener listens to: a string such as `"after.Order"`, or a typed pattern from
/// [`before`], [`after`], [`created`], [`updated`], [`deleted`] or [`custom`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a listener's pattern",
    note = "pass a string such as \"after.Order\", or a typed pattern such as `after::<Order, Create>()`"
)]
pub trait Pattern {
    /// The context that its listener is given.
    type Context: ContextKind;

    #[doc(hidden)]
    fn wanted(self) -> Wanted;
}

/// A pattern before the models are known.
pub enum Wanted {
    Text(String),
    Selector(Selector),
}

/// A context, whatever its lifetime.
pub trait ContextKind: 'static {
    /// The context for one call.
    type At<'a>;

    /// Builds the context and uses it. `None` for a payload that its selector rules out.
    #[doc(hidden)]
    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T>;
}

impl<S: AsRef<str>> Pattern for S {
    type Context = AnyContext<'static>;

    fn wanted(self) -> Wanted {
        Wanted::Text(self.as_ref().into())
    }
}

/// A typed pattern, whose listener is given a `C`.
#[derive(Debug)]
pub struct On<C>(Selector, PhantomData<C>);

impl<C: ContextKind> Pattern for On<C> {
    type Context = C;

    fn wanted(self) -> Wanted {
        Wanted::Selector(self.0)
    }
}

fn exact<M: Model, C>(phase: Phase, action: Action) -> On<C> {
    On(Selector::Model { phase, model: Some(M::descriptor()), action: Some(action) }, PhantomData)
}

/// `before.{M}.{Op}`.
pub fn before<M: Model, Op: DbOperation>() -> On<Before<'static, M, Op>> {
    exact::<M, _>(Phase::Before, Op::ACTION)
}

/// `after.{M}.{Op}`.
pub fn after<M: Model, Op: DbOperation>() -> On<After<'static, M, Op>> {
    exact::<M, _>(Phase::After, Op::ACTION)
}

/// `entity.{M}.created`.
pub fn created<M: Model>() -> On<Created<'static, M>> {
    exact::<M, _>(Phase::Entity, Action::Created)
}

/// `entity.{M}.updated`.
pub fn updated<M: Model>() -> On<Updated<'static, M>> {
    exact::<M, _>(Phase::Entity, Action::Updated)
}

/// `entity.{M}.deleted`.
pub fn deleted<M: Model>() -> On<Deleted<'static, M>> {
    exact::<M, _>(Phase::Entity, Action::Deleted)
}

/// The app's own events of type `E`, from [`Db::emit`].
pub fn custom<E: Send + 'static>() -> On<Custom<'static, E>> {
    On(Selector::Custom(TypeId::of::<E>()), PhantomData)
}

/// A wildcard that `#[on]` has checked.
pub struct Wildcard(Phase, Option<&'static Descriptor>, Option<Action>);

pub fn wildcard(phase: Phase) -> Wildcard {
    Wildcard(phase, None, None)
}

impl Wildcard {
    pub fn of_model<M: Model>(self) -> Self {
        Self(self.0, Some(M::descriptor()), self.2)
    }

    pub fn of_action(self, action: Action) -> Self {
        Self(self.0, self.1, Some(action))
    }
}

impl Pattern for Wildcard {
    type Context = AnyContext<'static>;

    fn wanted(self) -> Wanted {
        Wanted::Selector(Selector::Model { phase: self.0, model: self.1, action: self.2 })
    }
}

impl ContextKind for AnyContext<'static> {
    type At<'a> = AnyContext<'a>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        let Payload { topic: Topic::Model(name), arguments, result, before, after, .. } = of else {
            return None;
        };
        Some(f(&mut AnyContext { db, name, arguments, result, before, after }))
    }
}

impl<M: Model, Op: DbOperation> ContextKind for Before<'static, M, Op> {
    type At<'a> = Before<'a, M, Op>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        let data = Data(of.arguments?.downcast_mut()?, PhantomData);
        Some(f(&mut Before { db, data, target: of.target }))
    }
}

impl<M: Model, Op: DbOperation> ContextKind for After<'static, M, Op> {
    type At<'a> = After<'a, M, Op>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        let data = &Data(of.arguments?.downcast_mut()?, PhantomData);
        Some(f(&mut After { db, data, result: Op::downcast::<M>(of.result?)? }))
    }
}

impl<M: Model> ContextKind for Created<'static, M> {
    type At<'a> = Created<'a, M>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        Some(f(&mut Created { db, after: of.after?.downcast_ref()? }))
    }
}

impl<M: Model> ContextKind for Updated<'static, M> {
    type At<'a> = Updated<'a, M>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        let (before, after) = (of.before?.downcast_ref()?, of.after?.downcast_ref()?);
        Some(f(&mut Updated { db, before, after }))
    }
}

impl<M: Model> ContextKind for Deleted<'static, M> {
    type At<'a> = Deleted<'a, M>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        Some(f(&mut Deleted { db, before: of.before?.downcast_ref()? }))
    }
}

impl<E: 'static> ContextKind for Custom<'static, E> {
    type At<'a> = Custom<'a, E>;

    fn with<T>(db: &mut Db, of: Payload<'_>, f: impl Fn(&mut Self::At<'_>) -> T) -> Option<T> {
        Some(f(&mut Custom { db, event: of.result?.downcast_ref()? }))
    }
}

/// The context that pattern `P` gives its listener.
pub type ContextOf<'a, P> = <<P as Pattern>::Context as ContextKind>::At<'a>;
