//! What a listener with an exact pattern is given. The fields are borrowed apart, so that a
//! statement on `db` can use the others.

use super::arguments::Data;
use super::operation::DbOperation;
use crate::db::Db;
use crate::db::model::Model;
use crate::db::sql::Fragment;

/// The context of `before.{M}.{Op}`.
#[non_exhaustive]
pub struct Before<'a, M: Model, Op> {
    /// The caller's connection and actor.
    pub db: &'a mut Db,
    /// The arguments, which the listener may change.
    pub data: Data<'a, M, Op>,
    pub(in crate::db) target: Fragment<'a>,
}

/// The context of `after.{M}.{Op}`.
#[non_exhaustive]
pub struct After<'a, M: Model, Op: DbOperation> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    /// The arguments, as the `before` listeners left them.
    pub data: &'a Data<'a, M, Op>,
    /// What the operation returns.
    pub result: &'a Op::Output<M>,
}

/// The context of `entity.{M}.created`.
#[non_exhaustive]
pub struct Created<'a, M> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    /// The new row.
    pub after: &'a M,
}

/// The context of `entity.{M}.updated`.
#[non_exhaustive]
pub struct Updated<'a, M> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    /// The row that the update replaced.
    pub before: &'a M,
    /// The row that it wrote.
    pub after: &'a M,
}

/// The context of `entity.{M}.deleted`.
#[non_exhaustive]
pub struct Deleted<'a, M> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    /// The row that is gone.
    pub before: &'a M,
}

/// The context of one of the app's own events.
#[non_exhaustive]
pub struct Custom<'a, E> {
    /// A connection with the caller's actor: the caller's own if the listener blocks.
    pub db: &'a mut Db,
    /// What was emitted.
    pub event: &'a E,
}
