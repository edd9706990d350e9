//! What the generated `OrderDraft` calls, and the SQL of drafts and patches.

use std::fmt;
use std::marker::PhantomData;

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryFragment};
use diesel::result::Error as DieselError;
use diesel::serialize::ToSql;
use diesel::sql_types::HasSqlType;

pub use super::inputs::Given;
use crate::db::sql::Bind;

/// A struct with an `Option` for each column of a model.
pub trait Draft: 'static {
    /// One for each field, always in the same order.
    fn cells(&self) -> Vec<Cell<'_>>;
}

/// A field of a draft, ready for SQL.
pub enum Cell<'a> {
    Unset,
    Set { column: &'static str, value: Box<dyn QueryFragment<Pg> + 'a> },
    Unwritable { field: &'static str },
}

/// A field's name, column and value. Its `cell` is the inherent method when Diesel can write the
/// value, and [`Unwritable`]'s otherwise, so that a model with read-only types still compiles.
pub struct Slot<'a, C, T>(pub &'static str, pub C, pub &'a Option<T>);

impl<'a, C: Column<SqlType: 'static>, T: ToSql<C::SqlType, Pg>> Slot<'a, C, T>
where
    Pg: HasSqlType<C::SqlType>,
{
    pub fn cell(self) -> Cell<'a> {
        self.2.as_ref().map_or(Cell::Unset, set::<C>)
    }
}

/// A [`Slot`] for a field with `#[diesel(serialize_as = As)]`.
pub struct ConvertedSlot<'a, C, T, As>(pub Slot<'a, C, T>, pub PhantomData<As>);

impl<'a, C, T, As> ConvertedSlot<'a, C, T, As>
where
    C: Column<SqlType: 'static>,
    T: Clone + Into<As>,
    As: ToSql<C::SqlType, Pg> + 'a,
    Pg: HasSqlType<C::SqlType>,
{
    pub fn cell(self) -> Cell<'a> {
        self.0.2.clone().map_or(Cell::Unset, |value| set::<C>(value.into()))
    }
}

fn set<'a, C: Column<SqlType: 'static>>(value: impl ToSql<C::SqlType, Pg> + 'a) -> Cell<'a>
where
    Pg: HasSqlType<C::SqlType>,
{
    Cell::Set { column: C::NAME, value: Box::new(Bind::<C::SqlType, _>::new(value)) }
}

pub trait Unwritable {
    fn cell(self) -> Cell<'static>;
}

impl<C, T> Unwritable for Slot<'_, C, T> {
    fn cell(self) -> Cell<'static> {
        if self.2.is_some() { Cell::Unwritable { field: self.0 } } else { Cell::Unset }
    }
}

impl<C, T, As> Unwritable for ConvertedSlot<'_, C, T, As> {
    fn cell(self) -> Cell<'static> {
        Unwritable::cell(self.0)
    }
}

/// A field in `Debug` output, which shows only those that are set.
pub fn shown<T: fmt::Debug>(field: &Option<T>) -> Option<&dyn fmt::Debug> {
    field.as_ref().map(|value| value as _)
}

/// A sensitive or skipped field in `Debug` output.
pub fn hidden<T>(field: &Option<T>) -> Option<&dyn fmt::Debug> {
    field.as_ref().map(|_| &(..) as _)
}

pub fn debug(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &[(&str, Option<&dyn fmt::Debug>)],
) -> fmt::Result {
    let mut out = f.debug_struct(name);
    for (name, value) in fields {
        if let Some(value) = value {
            out.field(name, value);
        }
    }
    out.finish_non_exhaustive()
}

fn writable_cells(draft: &impl Draft) -> QueryResult<Vec<Cell<'_>>> {
    let cells = draft.cells();
    for cell in &cells {
        if let Cell::Unwritable { field } = cell {
            let message = format!(
                "field `{field}` cannot be written, since its type has no `ToSql` for its column: \
                 implement that, add `#[diesel(serialize_as = ..)]`, or leave the field `None`"
            );
            return Err(DieselError::QueryBuilderError(message.into()));
        }
    }
    Ok(cells)
}

/// What follows `INSERT INTO table`.
pub(crate) struct Insertion<'a> {
    /// The position and name of each column that any row sets.
    columns: Vec<(usize, &'static str)>,
    rows: Vec<Vec<Cell<'a>>>,
}

impl<'a> Insertion<'a> {
    pub fn of(drafts: &'a [impl Draft]) -> QueryResult<Self> {
        let rows = drafts.iter().map(writable_cells).collect::<QueryResult<Vec<_>>>()?;
        let column_at = |position: usize| {
            rows.iter().find_map(|row| match row[position] {
                Cell::Set { column, .. } => Some((position, column)),
                _ => None,
            })
        };
        let columns = (0..rows.first().map_or(0, Vec::len)).filter_map(column_at).collect();
        Ok(Self { columns, rows })
    }
}

impl QueryFragment<Pg> for Insertion<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        // There is a text for every set of fields, and the cache never forgets one.
        out.unsafe_to_cache_prepared();
        if self.columns.is_empty() {
            out.push_sql(&format!("SELECT FROM generate_series(1, {})", self.rows.len()));
            return Ok(());
        }
        for (nth, (_, column)) in self.columns.iter().enumerate() {
            out.push_sql(if nth == 0 { "(" } else { ", " });
            out.push_identifier(column)?;
        }
        for (nth, row) in self.rows.iter().enumerate() {
            out.push_sql(if nth == 0 { ") VALUES " } else { "), " });
            for (nth, (position, _)) in self.columns.iter().enumerate() {
                out.push_sql(if nth == 0 { "(" } else { ", " });
                match &row[*position] {
                    Cell::Set { value, .. } => value.walk_ast(out.reborrow())?,
                    _ => out.push_sql("DEFAULT"),
                }
            }
        }
        out.push_sql(")");
        Ok(())
    }
}

/// What follows `SET`.
pub(crate) struct Assignments<'a>(Vec<Cell<'a>>);

impl<'a> Assignments<'a> {
    pub fn of(patch: &'a impl Draft) -> QueryResult<Self> {
        writable_cells(patch).map(Self)
    }
}

impl QueryFragment<Pg> for Assignments<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        let mut separator = "";
        for cell in &self.0 {
            if let Cell::Set { column, value } = cell {
                out.push_sql(std::mem::replace(&mut separator, ", "));
                out.push_identifier(column)?;
                out.push_sql(" = ");
                value.walk_ast(out.reborrow())?;
            }
        }
        Ok(())
    }
}
