//! The SQL of the writes. Unless an entity listener needs old rows, each is one statement.

use diesel::connection::SimpleConnection;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{AstPass, QueryFragment};
use diesel::sql_types::{Array, BigInt, Nullable, Oid, Text};

use super::call::{Outcome, several_rows};
use super::where_clause::{is_by_key, is_enclosed};
use crate::bus::Action;
use crate::db::Db;
use crate::db::effect::Effect;
use crate::db::listeners::Arguments;
use crate::db::model::{Model, Writable};
use crate::db::sql::{self, Bind, Fragment, Row, Template, Uncached, decode_from_end, text_of};
use crate::error::Result;
use crate::resource::Descriptor;

type Parts<'a> = &'a [(&'static str, Fragment<'a>)];

/// A `FROM` item with one row if the filter matches one, and none otherwise.
macro_rules! only_match {
    () => {
        "(SELECT FROM (SELECT FROM {table}{filter} LIMIT 2) AS matches HAVING count(*) = 1) \
        AS protobase_only_match"
    };
}

/// The caller's `WHERE` clause, with what listeners added.
pub struct Filter<'a> {
    target: Fragment<'a>,
    /// The text to put before and after the target, and the condition that follows it.
    narrowed: Option<([&'static str; 2], Fragment<'a>)>,
}

impl<'a> Filter<'a> {
    pub fn new<M: Model>(target: Fragment<'a>, arguments: &'a Arguments<M>) -> Self {
        // Only a listener adds a condition, and whenever there is one, `sql` is the target's text.
        let Arguments { condition, sql, .. } = arguments;
        let around = || match () {
            () if sql.is_empty() => ["", " WHERE "],
            () if is_enclosed(sql) => ["", " AND "],
            // Raw SQL may have an `OR`, or end in a comment. Diesel writes `WHERE` and its condition
            // as one, so a subquery stands in for parentheses. The planner flattens it.
            () => [" WHERE EXISTS (SELECT", "\n) AND "],
        };
        Self { target, narrowed: (!condition.is_empty()).then(|| (around(), condition as _)) }
    }
}

impl QueryFragment<Pg> for Filter<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        let Some(([before, after], condition)) = self.narrowed else {
            return self.target.walk_ast(out);
        };
        out.push_sql(before);
        self.target.walk_ast(out.reborrow())?;
        out.push_sql(after);
        condition.walk_ast(out)
    }
}

/// One model's table, with its type erased so that all of this is compiled once.
pub struct Statements<'a> {
    db: &'a mut Db,
    model: &'static Descriptor,
    table: Box<dyn QueryFragment<Pg>>,
    selection: Box<dyn QueryFragment<Pg>>,
}

impl<'a> Statements<'a> {
    pub fn of<M: Writable>(db: &'a mut Db) -> Self {
        let (table, selection) = (Box::new(M::Table::default()), Box::new(M::selection()));
        Self { db, model: M::descriptor(), table, selection }
    }

    pub fn insert(&mut self, values: Fragment<'_>) -> Result<Outcome> {
        let insert = "INSERT INTO {table} {values} RETURNING {selection}";
        Ok(self.load(Effect::MayWrite, insert, &[("values", values)])?.into())
    }

    pub fn update(
        &mut self,
        action: Action,
        filter: &Filter<'_>,
        changes: Fragment<'_>,
    ) -> Result<Outcome> {
        // Diesel never caches an UPDATE either. One that stayed prepared would fail once a column
        // that it returns is widened.
        let parts: Parts<'_> = &[("changes", &Uncached(changes)), ("filter", filter)];
        if action == Action::UpdateMany {
            return self.execute("UPDATE {table} SET {changes}{filter}", parts);
        }
        let update = if self.is_by_key(filter)? {
            "UPDATE {table} SET {changes}{filter} RETURNING {selection}"
        } else {
            concat!(
                "UPDATE {table} SET {changes} FROM ",
                only_match!(),
                "{filter} RETURNING {selection}"
            )
        };
        self.write_one(action, "update_many", update, filter, parts)
    }

    pub fn delete(&mut self, action: Action, filter: &Filter<'_>, rows: bool) -> Result<Outcome> {
        let parts: Parts<'_> = &[("filter", filter)];
        if action == Action::DeleteMany && !rows {
            return self.execute("DELETE FROM {table}{filter}", parts);
        }
        if action == Action::DeleteMany || self.is_by_key(filter)? {
            let delete = "DELETE FROM {table}{filter} RETURNING {selection}";
            return Ok(self.load(Effect::MayWrite, delete, parts)?.into());
        }
        let delete =
            concat!("DELETE FROM {table} USING ", only_match!(), "{filter} RETURNING {selection}");
        self.write_one(action, "delete_many", delete, filter, parts)
    }

    /// The latest version of each row, or of the first `most`, followed by where it is stored.
    pub fn lock(&mut self, filter: &Filter<'_>, most: Option<u8>) -> QueryResult<Vec<Row>> {
        let lock = "SELECT {selection}, {table}.tableoid, {table}.ctid::text \
            FROM {table}{filter} LIMIT {most} FOR NO KEY UPDATE";
        let most = sql::Verbatim(most.map_or("ALL".into(), |most| most.to_string()));
        self.load(Effect::Reads, lock, &[("filter", filter), ("most", &most)])
    }

    pub fn update_with_snapshots(
        &mut self,
        action: Action,
        filter: &Filter<'_>,
        changes: Fragment<'_>,
    ) -> Result<Outcome> {
        let locked = self.lock(filter, (action == Action::Update).then_some(2))?;
        if action == Action::Update && locked.len() > 1 {
            return Err(several_rows(self.model, action, "update_many"));
        }
        let tables = locked.iter().map(|row| decode_from_end::<Oid, u32>(row, 2));
        let tables = Bind::<Array<Oid>, Vec<_>>::new(tables.collect::<QueryResult<_>>()?);
        let places = locked.iter().map(|row| decode_from_end::<Text, String>(row, 1));
        let places = Bind::<Array<Text>, Vec<_>>::new(places.collect::<QueryResult<_>>()?);
        let parts: Parts<'_> =
            &[("changes", &Uncached(changes)), ("tables", &tables), ("places", &places)];
        let rows = self.load(Effect::MayWrite, include_str!("update_locked.sql"), parts)?;
        let replaced = rows.iter().map(|row| {
            let position = decode_from_end::<BigInt, i64>(row, 1)?;
            Ok(locked[position as usize - 1].clone())
        });
        Ok(Outcome { replaced: replaced.collect::<QueryResult<_>>()?, ..rows.into() })
    }

    pub fn upsert(
        &mut self,
        values: Fragment<'_>,
        conflict: Fragment<'_>,
        changes: Fragment<'_>,
        condition: Fragment<'_>,
        snapshots: bool,
    ) -> Result<Outcome> {
        let parts: Parts<'_> = &[
            ("values", values),
            ("conflict", conflict),
            ("changes", &Uncached(changes)),
            ("condition", condition),
        ];
        if !snapshots {
            let upsert = "INSERT INTO {table} {values} ON CONFLICT{conflict} \
                DO UPDATE SET {changes} WHERE {condition} RETURNING {selection}";
            return Ok(self.load(Effect::MayWrite, upsert, parts)?.into());
        }
        self.db
            .run(Effect::Reads, |conn| conn.batch_execute("SET LOCAL protobase.replaced = ''"))?;
        let upsert = include_str!("upsert_with_snapshot.sql");
        let mut found = self.load(Effect::MayWrite, upsert, parts)?;
        if found.is_empty() {
            // Another writer was ahead. The row is locked now, so the next snapshot shows it.
            found = self.load(Effect::MayWrite, upsert, parts)?;
        }
        let mut outcome = Outcome::default();
        for row in found {
            match decode_from_end::<Nullable<Text>, Option<String>>(&row, 1)? {
                Some(_) => outcome.rows.push(row),
                None => outcome.replaced.push(row),
            }
        }
        Ok(Outcome { count: outcome.rows.len(), ..outcome })
    }

    /// Runs a write that does nothing when several rows match, and then finds out if they did.
    fn write_one(
        &mut self,
        action: Action,
        instead: &str,
        write: &'static str,
        filter: &Filter<'_>,
        parts: Parts<'_>,
    ) -> Result<Outcome> {
        let rows = self.load(Effect::MayWrite, write, parts)?;
        if rows.is_empty() && !self.is_by_key(filter)? {
            let matches = self.load(Effect::Reads, "SELECT FROM {table}{filter} LIMIT 2", parts)?;
            if matches.len() > 1 {
                return Err(several_rows(self.model, action, instead));
            }
        }
        Ok(rows.into())
    }

    fn is_by_key(&self, filter: &Filter<'_>) -> QueryResult<bool> {
        let is_keyless = self.db.shared.keyless.iter().any(|it| std::ptr::eq(*it, self.model));
        Ok(!is_keyless
            && is_by_key(&text_of(filter.target)?, &text_of(&self.table)?, &self.model.key))
    }

    fn load(
        &mut self,
        effect: Effect,
        text: &'static str,
        parts: Parts<'_>,
    ) -> QueryResult<Vec<Row>> {
        self.run(effect, text, parts, |conn, statement| sql::load(conn, statement))
    }

    fn execute(&mut self, text: &'static str, parts: Parts<'_>) -> Result<Outcome> {
        let count = self.run(Effect::MayWrite, text, parts, |conn, statement| {
            conn.execute_returning_count(statement)
        })?;
        Ok(Outcome { count, ..Outcome::default() })
    }

    /// Runs a template, which may also use `{table}` and `{selection}`.
    fn run<T>(
        &mut self,
        effect: Effect,
        text: &'static str,
        parts: Parts<'_>,
        send: fn(&mut PgConnection, &Template<'_>) -> QueryResult<T>,
    ) -> QueryResult<T> {
        let parts = [&[("table", &*self.table), ("selection", &*self.selection)], parts].concat();
        self.db.run(effect, |conn| send(conn, &Template::new(text, &parts)))
    }
}
