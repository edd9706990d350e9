//! The conflict target of an upsert.

use std::marker::PhantomData;

use diesel::dsl::sql;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{ConflictTarget, OnConflictTarget, QueryFragment};
use diesel::sql_types::Bool;

use super::Model;
use crate::db::sql::text_of;

/// What makes a row the same row: whatever Diesel's `on_conflict` takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a conflict target for `{M}`",
    note = "pass a unique column of its table, a tuple of columns, or `on_constraint(\"name\")`"
)]
pub trait Conflict<M: Model> {
    /// What follows `ON CONFLICT`.
    #[doc(hidden)]
    fn target_sql(self) -> QueryResult<String>;
}

#[diagnostic::do_not_recommend]
impl<M: Model, C> Conflict<M> for C
where
    <M::Table as QuerySource>::FromClause: QueryFragment<Pg>,
    ConflictTarget<C>: OnConflictTarget<M::Table> + QueryFragment<Pg>,
{
    // Diesel renders a target only inside a whole statement, whose values must be its own.
    fn target_sql(self) -> QueryResult<String> {
        let marker = Marker::<M::Table>(PhantomData).eq(sql::<Bool>("\0"));
        let statement = diesel::insert_into(M::Table::default()).values(marker);
        let statement = text_of(&statement.on_conflict(self).do_nothing())?;
        let target = statement
            .split_once("\0) ON CONFLICT")
            .and_then(|(_, rest)| rest.strip_suffix(" DO NOTHING"));
        Ok(target.expect("Diesel renders the clauses in order").into())
    }
}

/// A stand-in column of table `T`.
struct Marker<T>(PhantomData<T>);

impl<T> Expression for Marker<T> {
    type SqlType = Bool;
}

impl<T: Table> Column for Marker<T> {
    type Table = T;
    const NAME: &'static str = "";
}
