//! The filters that `before` listeners add to an operation.

use std::marker::PhantomData;

use diesel::expression::{ValidGrouping, is_aggregate};
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryFragment, QueryId};
use diesel::query_source::{AppearsInFromClause, Once};
use diesel::sql_types::{Bool, BoolOrNullableBool};

use super::Model;

/// A boolean expression on the table of `M` that owns its values.
#[diagnostic::on_unimplemented(
    message = "this is not a filter on the table of `{M}`",
    note = "pass a boolean expression on that table's columns that owns its values"
)]
pub trait Predicate<M: Model>: QueryFragment<Pg> + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<M: Model, P> Predicate<M> for P where
    P: AppearsOnTable<M::Table, SqlType: BoolOrNullableBool>
        + QueryFragment<Pg>
        + Send
        + Sync
        + 'static
{
}

/// All of some predicates. Unlike a boxed expression, it fits any query that has the table, joins too.
pub struct Condition<T>(
    Vec<std::sync::Arc<dyn QueryFragment<Pg> + Send + Sync>>,
    PhantomData<fn(T)>,
);

impl<T> Condition<T> {
    pub(crate) fn and(&mut self, predicate: impl QueryFragment<Pg> + Send + Sync + 'static) {
        self.0.push(std::sync::Arc::new(predicate));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for Condition<T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<T> Clone for Condition<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> QueryFragment<Pg> for Condition<T> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_sql("TRUE");
        for predicate in &self.0 {
            out.push_sql(" AND (");
            predicate.walk_ast(out.reborrow())?;
            out.push_sql(")");
        }
        Ok(())
    }
}

impl<T> Expression for Condition<T> {
    type SqlType = Bool;
}

impl<T, From: AppearsInFromClause<T, Count = Once>> AppearsOnTable<From> for Condition<T> {}

impl<T, GroupBy> ValidGrouping<GroupBy> for Condition<T> {
    type IsAggregate = is_aggregate::Never;
}

impl<T> QueryId for Condition<T> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}
