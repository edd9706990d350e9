use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryFragment, QueryId};
use diesel::sql_types::{BigInt, Bool};

use super::call::{Call, Outcome, several_rows};
use crate::bus::Action;
use crate::db::Db;
use crate::db::effect::Effect;
use crate::db::listeners::Arguments;
use crate::db::model::{Aggregation, Find, Loadable, Read};
use crate::db::sql::{self, Row};
use crate::error::Result;

impl Db {
    /// The one row that the query matches, if any. Several are an error, whatever its `limit`.
    pub fn find_unique<M: Loadable>(&mut self, query: impl Find<M>) -> Result<Option<M>> {
        self.read::<M, _, _, ROWS>(Action::FindUnique, query.at_most(2), |found| {
            if found.count > 1 {
                return Err(several_rows(M::descriptor(), Action::FindUnique, "find_first"));
            }
            Ok(found.all()?.pop())
        })
    }

    /// The query's first row, if any. Its `limit` is replaced, as by Diesel's `first`.
    pub fn find_first<M: Loadable>(&mut self, query: impl Find<M>) -> Result<Option<M>> {
        self.read::<M, _, _, ROWS>(Action::FindFirst, query.at_most(1), |found| {
            Ok(found.all()?.pop())
        })
    }

    /// The query's rows.
    pub fn find_many<M: Loadable>(&mut self, query: impl Find<M>) -> Result<Vec<M>> {
        self.read::<M, _, _, ROWS>(Action::FindMany, query.all(), Outcome::all)
    }

    /// How many rows the query has: `db.count::<Order>(orders::table)`.
    pub fn count<M: Loadable>(&mut self, query: impl Read<M>) -> Result<i64> {
        self.read::<M, _, _, COUNT>(Action::Count, query, |found| {
            Ok(sql::decode::<BigInt, _>(found.first_row()?)?)
        })
    }

    /// Whether the query has a row.
    pub fn exists<M: Loadable>(&mut self, query: impl Read<M>) -> Result<bool> {
        self.read::<M, _, _, EXISTS>(Action::Exists, query, |found| {
            Ok(sql::decode::<Bool, _>(found.first_row()?)?)
        })
    }

    /// The one row of a query that selects aggregates:
    /// `db.aggregate::<Order, Option<i64>>(orders::table.select(sum(orders::items)))`.
    pub fn aggregate<M: Loadable, T: Send + 'static>(
        &mut self,
        query: impl Aggregation<M, T>,
    ) -> Result<T> {
        let decode = decoder(&query);
        self.read::<M, _, _, ROWS>(Action::Aggregate, query, |found| {
            if found.count > 1 {
                return Err(several_rows(M::descriptor(), Action::Aggregate, "aggregate_groups"));
            }
            Ok(decode(found.first_row()?)?)
        })
    }

    /// The rows of a query with a `group_by`. Listeners hear it as `aggregate`.
    pub fn aggregate_groups<M: Loadable, T: Send + 'static>(
        &mut self,
        query: impl Aggregation<M, T>,
    ) -> Result<Vec<T>> {
        let decode = decoder(&query);
        self.read::<M, _, _, ROWS>(Action::Aggregate, query, |found| {
            Ok(found.rows.iter().map(decode).collect::<QueryResult<_>>()?)
        })
    }

    fn read<M: Loadable, Q: Read<M>, T: Send + 'static, const FORM: usize>(
        &mut self,
        action: Action,
        query: Q,
        result: impl Fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        let query = query.query();
        let mut call = Call::<M>::new(self, action)?;
        call.describe(&query)?;
        let execute = |db: &mut Db, Arguments { condition, .. }: &Arguments<M>| {
            let rows = db.run(Effect::Reads, |conn| {
                if condition.is_empty() {
                    sql::load(conn, Asking::<_, FORM>(query))
                } else {
                    sql::load(conn, Asking::<_, FORM>(Q::narrow(query, condition.clone())))
                }
            })?;
            Ok(rows.into())
        };
        call.run(self, execute, result)
    }
}

fn decoder<M: Loadable, T, Q: Aggregation<M, T>>(_: &Q) -> fn(&Row) -> QueryResult<T> {
    Q::from_row
}

const ROWS: usize = 0;
const COUNT: usize = 1;
const EXISTS: usize = 2;
const FORMS: [(&str, &str); 3] =
    [("", ""), ("SELECT count(*) FROM (", ") AS counted"), ("SELECT EXISTS (", ")")];

/// A query inside one of the [`FORMS`]. Its type tells its text, so Diesel caches it as cheaply.
struct Asking<Q, const FORM: usize>(Q);

impl<Q: QueryId, const FORM: usize> QueryId for Asking<Q, FORM> {
    type QueryId = Asking<Q::QueryId, FORM>;
    const HAS_STATIC_QUERY_ID: bool = Q::HAS_STATIC_QUERY_ID;
}

impl<Q: QueryFragment<Pg>, const FORM: usize> QueryFragment<Pg> for Asking<Q, FORM> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_sql(FORMS[FORM].0);
        self.0.walk_ast(out.reborrow())?;
        out.push_sql(FORMS[FORM].1);
        Ok(())
    }
}
