//! The arguments of reads.

use diesel::deserialize::FromSqlRow;
use diesel::dsl::AsSelect;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AsQuery, Query, QueryFragment, QueryId};
use diesel::query_dsl::methods::{FilterDsl, LimitDsl, SelectDsl};

use super::{Condition, Model};
use crate::db::sql::{self, Row};

/// A Diesel query on the table of `M`: plain or boxed, joined or not.
#[diagnostic::on_unimplemented(
    message = "this is not a query on the table of `{M}`",
    note = "pass its table, or a Diesel query on it, such as `table.filter(..)`"
)]
pub trait Read<M: Model> {
    #[doc(hidden)]
    type Query: QueryFragment<Pg> + QueryId;

    #[doc(hidden)]
    fn query(self) -> Self::Query;

    #[doc(hidden)]
    fn narrow(query: Self::Query, to: Condition<M::Table>) -> impl QueryFragment<Pg> + QueryId;
}

#[diagnostic::do_not_recommend]
impl<M: Model, Q> Read<M> for Q
where
    Q: AsQuery<Query: QueryFragment<Pg> + QueryId>,
    Q::Query: FilterDsl<
            Condition<M::Table>,
            Output: FilterDsl<Condition<M::Table>, Output: Query + QueryFragment<Pg> + QueryId>,
        >,
{
    type Query = Q::Query;

    fn query(self) -> Q::Query {
        self.as_query()
    }

    fn narrow(query: Q::Query, to: Condition<M::Table>) -> impl QueryFragment<Pg> + QueryId {
        // Diesel puts parentheses around an `AND`, but not around its operands. The empty condition
        // gets them around the caller's filter, which may be raw SQL with an `OR`.
        FilterDsl::filter(FilterDsl::filter(query, Condition::default()), to)
    }
}

/// A Diesel query that can select an `M`.
#[diagnostic::on_unimplemented(
    message = "this query cannot select `{M}`",
    note = "pass its table, or a Diesel query on it, such as `table.filter(..).order(..)`"
)]
pub trait Find<M: Model> {
    #[doc(hidden)]
    fn all(self) -> impl Read<M>;

    #[doc(hidden)]
    fn at_most(self, rows: i64) -> impl Read<M>;
}

#[diagnostic::do_not_recommend]
impl<M, Q> Find<M> for Q
where
    M: Model + Selectable<Pg, SelectExpression: QueryId>,
    Q: SelectDsl<AsSelect<M, Pg>, Output: Read<M> + LimitDsl<Output: Read<M>>>,
    // Tells the backend to `Model::query()`, whose selection is about to be replaced.
    Q: AsQuery<Query: QueryFragment<Pg>>,
{
    fn all(self) -> impl Read<M> {
        SelectDsl::select(self, M::as_select())
    }

    fn at_most(self, rows: i64) -> impl Read<M> {
        LimitDsl::limit(SelectDsl::select(self, M::as_select()), rows)
    }
}

/// A Diesel query on the table of `M` whose `select` reads as a `T`.
#[diagnostic::on_unimplemented(
    message = "this is not a query on the table of `{M}` that selects `{T}`",
    note = "give the query a `select`, and the result the matching type: `sum`, `min` and `max` are `Option`s"
)]
pub trait Aggregation<M: Model, T>: Read<M> {
    #[doc(hidden)]
    fn from_row(row: &Row) -> QueryResult<T>;
}

#[diagnostic::do_not_recommend]
impl<M: Model, T, Q> Aggregation<M, T> for Q
where
    Q: Read<M> + AsQuery,
    T: FromSqlRow<Q::SqlType, Pg>,
{
    fn from_row(row: &Row) -> QueryResult<T> {
        sql::decode::<Q::SqlType, T>(row)
    }
}
