use std::any::Any;

use super::arguments::Arguments;
use crate::bus::{Action, Name, Phase};
use crate::db::Db;
use crate::db::model::Model;

/// The context of a wildcard, and of any pattern that is given to `on` as a string.
///
/// It tells which event this is, and hands out the typed values to whoever names their type.
pub struct AnyContext<'a> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    pub(super) name: Name,
    pub(super) arguments: Option<&'a mut dyn Any>,
    pub(super) result: Option<&'a dyn Any>,
    pub(super) before: Option<&'a dyn Any>,
    pub(super) after: Option<&'a dyn Any>,
}

impl<'a> AnyContext<'a> {
    /// The event's full name, such as `after.Order.findMany`.
    pub fn name(&self) -> String {
        self.name.to_string()
    }

    /// The first part of the name.
    pub fn phase(&self) -> Phase {
        self.name.phase
    }

    /// The second part of the name, such as `Order`.
    pub fn model(&self) -> &'static str {
        &self.name.model.model
    }

    /// The last part of the name: a query event's operation, or an entity event's verb.
    pub fn action(&self) -> Action {
        self.name.action
    }

    /// The arguments, if this is a query event of `M`.
    pub fn data<M: Model>(&self) -> Option<&Arguments<M>> {
        self.arguments.as_deref()?.downcast_ref()
    }

    /// The arguments to change, if this is a `before` event of `M`.
    pub fn data_mut<M: Model>(&mut self) -> Option<&mut Arguments<M>> {
        self.arguments.as_deref_mut().filter(|_| self.name.phase == Phase::Before)?.downcast_mut()
    }

    /// What the operation returns, if this is an `after` event and that is a `T`.
    pub fn result<T: 'static>(&self) -> Option<&'a T> {
        self.result?.downcast_ref()
    }

    /// The old row, if an `M` was updated or deleted.
    pub fn before<M: Model>(&self) -> Option<&'a M> {
        self.before?.downcast_ref()
    }

    /// The new row, if an `M` was created or updated.
    pub fn after<M: Model>(&self) -> Option<&'a M> {
        self.after?.downcast_ref()
    }
}

impl std::fmt::Debug for AnyContext<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnyContext").field("name", &self.name()).finish_non_exhaustive()
    }
}
