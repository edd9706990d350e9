//! The SQL of drafts and patches.

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryFragment};
use diesel::result::Error as DieselError;

use super::draft::{Cell, Draft};

fn writable_cells(draft: &impl Draft) -> QueryResult<Vec<Cell<'_>>> {
    let mut cells = Vec::new();
    draft.add_cells(&mut cells);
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
