//! What the caller passed to an operation.

use std::marker::PhantomData;

use super::operation::{CreateMany, WithDraft, WithFilter, WithPatch};
use crate::bus::Action;
use crate::db::model::{Condition, Model, Predicate};
use crate::error::{Error, Result};

/// The arguments of any operation on `M`, as a wildcard listener gets them.
///
/// Diesel's own values cannot be read back. When the caller passed one, asking for the draft or the
/// patch is an error that tells the caller what to pass instead.
pub struct Arguments<M: Model> {
    pub(in crate::db) action: Action,
    /// `None` for Diesel's own values, as is the outer `None` of `patch`.
    pub(in crate::db) drafts: Option<Vec<M::Draft>>,
    pub(in crate::db) patch: Option<Option<M::Draft>>,
    pub(in crate::db) condition: Condition<M::Table>,
    pub(in crate::db) sql: String,
}

impl<M: Model> Arguments<M> {
    pub(in crate::db) fn new(action: Action) -> Self {
        let (drafts, patch) = (Some(Vec::new()), Some(None));
        Self { action, drafts, patch, condition: Condition::default(), sql: String::new() }
    }

    /// The rows to insert: none unless it is `create`, `createMany` or `upsert`.
    pub fn drafts(&self) -> Result<&[M::Draft]> {
        self.drafts.as_deref().ok_or_else(|| opaque::<M>(self.action, "Draft"))
    }

    /// The same, to change.
    pub fn drafts_mut(&mut self) -> Result<&mut [M::Draft]> {
        self.drafts.as_deref_mut().ok_or_else(|| opaque::<M>(self.action, "Draft"))
    }

    /// The changes: none unless it is `update`, `updateMany` or `upsert`.
    pub fn patch(&self) -> Result<Option<&M::Draft>> {
        self.patch.as_ref().map(Option::as_ref).ok_or_else(|| opaque::<M>(self.action, "Patch"))
    }

    /// The same, to change.
    pub fn patch_mut(&mut self) -> Result<Option<&mut M::Draft>> {
        self.patch.as_mut().map(Option::as_mut).ok_or_else(|| opaque::<M>(self.action, "Patch"))
    }

    /// Keeps the operation to the existing rows that meet the predicate. Inserts are not affected.
    pub fn filter(&mut self, predicate: impl Predicate<M>) {
        self.condition.and(predicate);
    }

    /// The caller's query for a read, or its `WHERE` clause for a write, without the values.
    pub fn sql(&self) -> &str {
        self.sql.trim_start()
    }
}

fn opaque<M: Model>(action: Action, wanted: &str) -> Error {
    let model = &M::descriptor().model;
    Error::Invalid(format!(
        "a listener needs the typed data of `{model}.{action}`, and Diesel's own values cannot be \
         read back: pass the operation `{model}{wanted}` instead"
    ))
}

/// The arguments of operation `Op` on `M`, as an exact listener gets them. See [`Arguments`].
pub struct Data<'a, M: Model, Op>(
    pub(in crate::db) &'a mut Arguments<M>,
    pub(super) PhantomData<Op>,
);

const PRESENT: &str = "an operation's type says which arguments it has";

impl<M: Model, Op: WithDraft> Data<'_, M, Op> {
    /// The row to insert.
    pub fn draft(&self) -> Result<&M::Draft> {
        Ok(self.0.drafts()?.first().expect(PRESENT))
    }

    /// The same, to change.
    pub fn draft_mut(&mut self) -> Result<&mut M::Draft> {
        Ok(self.0.drafts_mut()?.first_mut().expect(PRESENT))
    }
}

impl<M: Model> Data<'_, M, CreateMany> {
    /// The rows to insert.
    pub fn drafts(&self) -> Result<&[M::Draft]> {
        self.0.drafts()
    }

    /// The same, to change, add to or remove from.
    pub fn drafts_mut(&mut self) -> Result<&mut Vec<M::Draft>> {
        self.0.drafts.as_mut().ok_or_else(|| opaque::<M>(Action::CreateMany, "Draft"))
    }
}

impl<M: Model, Op: WithPatch> Data<'_, M, Op> {
    /// The changes.
    pub fn patch(&self) -> Result<&M::Draft> {
        Ok(self.0.patch()?.expect(PRESENT))
    }

    /// The same, to change.
    pub fn patch_mut(&mut self) -> Result<&mut M::Draft> {
        Ok(self.0.patch_mut()?.expect(PRESENT))
    }
}

impl<M: Model, Op: WithFilter> Data<'_, M, Op> {
    /// Keeps the operation to the existing rows that meet the predicate.
    pub fn filter(&mut self, predicate: impl Predicate<M>) {
        self.0.filter(predicate);
    }

    /// The caller's query for a read, or its `WHERE` clause for a write, without the values.
    pub fn sql(&self) -> &str {
        self.0.sql()
    }
}
