//! Reading a statement's rows by position, which costs far less than by name.

use std::marker::PhantomData;

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};

/// A statement whose rows have the SQL type `ST`.
pub struct Rows<Q, ST>(Q, PhantomData<ST>);

/// Gives any statement a row type.
pub trait WithRows: QueryFragment<Pg> + Sized {
    fn rows<ST>(self) -> Rows<Self, ST> {
        Rows(self, PhantomData)
    }
}

impl<Q: QueryFragment<Pg>> WithRows for Q {}

impl<Q, ST> Query for Rows<Q, ST> {
    type SqlType = ST;
}

impl<Q: QueryId, ST> QueryId for Rows<Q, ST> {
    type QueryId = Q::QueryId;
    const HAS_STATIC_QUERY_ID: bool = Q::HAS_STATIC_QUERY_ID;
}

impl<Q: QueryFragment<Pg>, ST> QueryFragment<Pg> for Rows<Q, ST> {
    fn walk_ast<'b>(&'b self, pass: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        self.0.walk_ast(pass)
    }
}

impl<Q, ST> diesel::query_dsl::RunQueryDslSupport for Rows<Q, ST> {}
