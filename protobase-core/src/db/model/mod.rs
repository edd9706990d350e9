//! What the operations need of a model and of their arguments, as traits with readable errors.

mod condition;
mod conflict;
pub mod draft;
mod draft_sql;
mod inputs;
mod queries;

use diesel::deserialize::FromSqlRow;
use diesel::dsl::SqlTypeOf;
use diesel::internal::derives::selectable::SqlTypeLikeMarker;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::QueryFragment;

pub use condition::{Condition, Predicate};
pub use conflict::Conflict;
pub(super) use draft_sql::{Assignments, Insertion};
pub use inputs::{Changes, Given, NewRow, Target};
pub use queries::{Aggregation, Find, Read};

use super::sql::{self, Row};
use crate::resource::Resource;

/// A resource as listeners see it. Only `#[derive(Resource)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Protobase model",
    note = "add `#[derive(Resource)]` to `{Self}`"
)]
pub trait Model: Resource {
    /// Its Diesel table.
    type Table: Table + Default + QueryFragment<Pg> + 'static;
    /// Its typed data, such as `OrderDraft`.
    type Draft: draft::Draft;
}

/// A model that the operations can read: one that derives `Queryable` and `Selectable`.
#[diagnostic::on_unimplemented(
    message = "`db` cannot read `{Self}`",
    note = "an operation's model derives `Resource`, `Queryable` and `Selectable`, and is `Send`"
)]
pub trait Loadable: Model<Draft: Send> + Send {
    #[doc(hidden)]
    fn selection() -> impl QueryFragment<Pg>;

    #[doc(hidden)]
    fn from_row(row: &Row) -> QueryResult<Self>;
}

type SelectedType<M> =
    <SqlTypeOf<<M as Selectable<Pg>>::SelectExpression> as SqlTypeLikeMarker>::SqlType;

#[diagnostic::do_not_recommend]
impl<M> Loadable for M
where
    M: Model<Draft: Send> + Send + Selectable<Pg> + FromSqlRow<SelectedType<M>, Pg>,
    M::SelectExpression: QueryFragment<Pg> + Expression<SqlType: SqlTypeLikeMarker>,
{
    fn selection() -> impl QueryFragment<Pg> {
        M::construct_selection()
    }

    fn from_row(row: &Row) -> QueryResult<Self> {
        sql::decode::<SelectedType<M>, M>(row)
    }
}

/// A model that the operations can write: one that selects from its own table alone.
#[diagnostic::on_unimplemented(
    message = "`db` cannot write `{Self}`",
    note = "an operation's model derives `Resource`, `Queryable` and `Selectable`, and is `Send`",
    note = "a write returns the model, so none of its fields can come from a join"
)]
pub trait Writable: Loadable {}

#[diagnostic::do_not_recommend]
impl<M> Writable for M where
    M: Loadable + Selectable<Pg, SelectExpression: SelectableExpression<M::Table>>
{
}
