//! Statements put together from fixed text and the user's Diesel values.

use diesel::connection::{DefaultLoadingMode, LoadConnection};
use diesel::deserialize::FromSqlRow;
use diesel::pg::{Pg, PgQueryBuilder};
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryBuilder, QueryFragment, QueryId};
use diesel::result::Error as DieselError;
use diesel::serialize::ToSql;
use diesel::sql_types::{HasSqlType, Untyped};

use crate::store::WithRows;

/// Any piece of SQL, with its binds.
pub type Fragment<'a> = &'a dyn QueryFragment<Pg>;

/// A row as it came. Decoding it again gives a listener its own copy, so no model needs `Clone`.
pub type Row = <PgConnection as LoadConnection>::Row<'static, 'static>;

/// The SQL, with `$1` and so on in place of the values.
pub fn text_of(fragment: Fragment<'_>) -> QueryResult<String> {
    let mut sql = PgQueryBuilder::new();
    fragment.to_sql(&mut sql, &Pg)?;
    Ok(sql.finish())
}

pub fn load(
    conn: &mut PgConnection,
    query: impl QueryFragment<Pg> + QueryId,
) -> QueryResult<Vec<Row>> {
    LoadConnection::<DefaultLoadingMode>::load(conn, query.rows::<Untyped>())?.collect()
}

/// Decodes the row's leading columns.
pub fn decode<SqlType, T: FromSqlRow<SqlType, Pg>>(row: &Row) -> QueryResult<T> {
    T::build_from_row(row).map_err(DieselError::DeserializationError)
}

/// Decodes one column, counted from the end, where ours follow the model's.
pub fn decode_from_end<SqlType, T>(row: &Row, position: usize) -> QueryResult<T>
where
    T: FromSqlRow<SqlType, Pg>,
{
    use diesel::row::Row as _;
    let index = row.field_count().saturating_sub(position);
    T::build_from_row(&row.partial_row(index..index + 1)).map_err(DieselError::DeserializationError)
}

/// Fixed text with a fragment in place of each `{name}`. It is split once, as Diesel walks it often.
pub struct Template<'a> {
    pieces: Vec<(&'static str, Fragment<'a>)>,
    end: &'static str,
}

impl<'a> Template<'a> {
    pub fn new(mut text: &'static str, parts: &[(&str, Fragment<'a>)]) -> Self {
        let mut pieces = Vec::with_capacity(8);
        while let Some((before, rest)) = text.split_once('{') {
            let (name, rest) = rest.split_once('}').expect("a template closes its braces");
            let part = parts.iter().find(|part| part.0 == name).expect("a template has its parts");
            pieces.push((before, part.1));
            text = rest;
        }
        Self { pieces, end: text }
    }
}

impl QueryId for Template<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl QueryFragment<Pg> for Template<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        for (text, fragment) in &self.pieces {
            out.push_sql(text);
            fragment.walk_ast(out.reborrow())?;
        }
        out.push_sql(self.end);
        Ok(())
    }
}

/// A fragment that keeps its statement out of the connection's cache.
pub struct Uncached<'a>(pub Fragment<'a>);

impl QueryFragment<Pg> for Uncached<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.unsafe_to_cache_prepared();
        self.0.walk_ast(out)
    }
}

/// SQL that has no binds.
pub struct Verbatim(pub String);

impl QueryFragment<Pg> for Verbatim {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_sql(&self.0);
        Ok(())
    }
}

/// A value as a bind parameter.
pub struct Bind<SqlType, T>(T, std::marker::PhantomData<SqlType>);

impl<SqlType, T> Bind<SqlType, T> {
    pub fn new(value: T) -> Self {
        Self(value, std::marker::PhantomData)
    }
}

impl<SqlType, T: ToSql<SqlType, Pg>> QueryFragment<Pg> for Bind<SqlType, T>
where
    Pg: HasSqlType<SqlType>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_bind_param::<SqlType, T>(&self.0)
    }
}
