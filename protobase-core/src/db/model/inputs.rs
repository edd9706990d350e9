//! The arguments of writes.

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedUpdateStatement, IntoUpdateTarget, QueryFragment};

use super::Model;

/// Data that listeners can read and change, or Diesel's own, which can only be sent.
pub enum Given<Typed, Opaque> {
    Typed(Typed),
    Opaque(Opaque),
}

impl<Typed, Opaque> Given<Typed, Opaque> {
    pub(crate) fn split(self) -> (Option<Typed>, Option<Opaque>) {
        match self {
            Self::Typed(typed) => (Some(typed), None),
            Self::Opaque(opaque) => (None, Some(opaque)),
        }
    }
}

/// One row to insert: the model's draft, or whatever Diesel's `values` takes for one row.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a new row for `{M}`",
    note = "pass `{M}Draft`, an `Insertable` of its table, or a tuple of `column.eq(value)`",
    note = "for several rows, use `create_many`"
)]
pub trait NewRow<M: Model>: Sized {
    #[doc(hidden)]
    type One: QueryFragment<Pg>;
    #[doc(hidden)]
    type Many: QueryFragment<Pg>;

    #[doc(hidden)]
    fn one(self) -> Given<M::Draft, Self::One>;
    #[doc(hidden)]
    fn many(rows: Vec<Self>) -> Given<Vec<M::Draft>, Self::Many>;
}

#[diagnostic::do_not_recommend]
impl<M: Model, V> NewRow<M> for V
where
    V: Insertable<M::Table, Values: QueryFragment<Pg>>,
    Vec<V>: Insertable<M::Table, Values: QueryFragment<Pg>>,
{
    type One = V::Values;
    type Many = <Vec<V> as Insertable<M::Table>>::Values;

    fn one(self) -> Given<M::Draft, Self::One> {
        Given::Opaque(self.values())
    }

    fn many(rows: Vec<Self>) -> Given<Vec<M::Draft>, Self::Many> {
        Given::Opaque(rows.values())
    }
}

/// What to change in a row: the model's patch, or whatever Diesel's `set` takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of changes for `{M}`",
    note = "pass `{M}Patch`, an `AsChangeset` of its table, or a tuple of `column.eq(value)`"
)]
pub trait Changes<M: Model> {
    #[doc(hidden)]
    type Sql: QueryFragment<Pg>;

    #[doc(hidden)]
    fn changes(self) -> Given<M::Draft, Self::Sql>;
}

#[diagnostic::do_not_recommend]
impl<M: Model, V> Changes<M> for V
where
    V: AsChangeset<Target = M::Table, Changeset: QueryFragment<Pg>>,
    // Leaves out Diesel's batch updates, which bring their own WHERE.
    BoxedUpdateStatement<'static, Pg, M::Table, V::Changeset>: QueryFragment<Pg>,
{
    type Sql = V::Changeset;

    fn changes(self) -> Given<M::Draft, Self::Sql> {
        Given::Opaque(self.as_changeset())
    }
}

/// The rows to write: whatever `diesel::update` takes.
#[diagnostic::on_unimplemented(
    message = "this does not pick rows of `{M}` to write",
    note = "pass its table, `table.find(key)`, `table.filter(..)`, or a reference to an `Identifiable`",
    note = "as in Diesel, a write takes no order, limit, join or boxed query: box the filter instead"
)]
pub trait Target<M: Model> {
    /// ` WHERE …`, or nothing.
    #[doc(hidden)]
    fn where_clause(self) -> impl QueryFragment<Pg>;
}

#[diagnostic::do_not_recommend]
impl<M: Model, T> Target<M> for T
where
    T: IntoUpdateTarget<Table = M::Table, WhereClause: QueryFragment<Pg>>,
{
    fn where_clause(self) -> impl QueryFragment<Pg> {
        self.into_update_target().where_clause
    }
}
