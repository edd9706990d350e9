use diesel::connection::SimpleConnection;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{Array, BigInt, Nullable, Text, Timestamptz};
use jiff::Timestamp;

use super::Cursor;
use super::row::{COLUMNS, Columns, Row};
use crate::error::Result;
use crate::store::{Store, WithRows, fill, time};

type Statement<'a> = BoxedSqlQuery<'a, Pg, SqlQuery>;

/// Statistics cannot tell the one actor with a million entries from the others, and a sort would
/// read them all. So the planner is told to walk an index in order and stop at the limit.
pub fn walk_indexes(conn: &mut PgConnection) -> QueryResult<()> {
    conn.batch_execute(
        "set local enable_sort = off; set local enable_incremental_sort = off; \
     set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off",
    )
}

/// Which entries to read.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub resources: Vec<String>,
    /// The spellings of one record's key. With any, there is one resource.
    pub keys: Vec<String>,
    pub actor: Option<String>,
    /// Also selects the changes that took a record away from it.
    pub tenant: Option<String>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
    pub after: Option<Cursor>,
}

impl Selection {
    pub fn newest(&self, store: &Store, limit: usize) -> Result<Vec<Row>> {
        let mut rows = self.load(store, "desc", limit)?;
        rows.reverse();
        rows.truncate(limit);
        Ok(rows)
    }

    pub fn oldest(&self, store: &Store) -> Result<Option<Row>> {
        Ok(self.load(store, "asc", 1)?.into_iter().next())
    }

    /// Up to `limit` rows from each index that has some of them, oldest first.
    fn load(&self, store: &Store, direction: &str, limit: usize) -> Result<Vec<Row>> {
        let mut sources = vec![(include_str!("by_record.sql"), "tenant")];
        // A tenant sees no actor in a change that takes a record away.
        if self.tenant.is_some() && self.actor.is_none() {
            sources.push((include_str!("moved_out.sql"), "former_tenant"));
        }
        let mut queries = Vec::new();
        for (by_record, tenant) in sources {
            let values = [("direction", direction), ("columns", COLUMNS), ("tenant", tenant)];
            let sql = |template: &str| store.sql(&fill(template, &values));
            queries.extend(self.keys.iter().map(|key| {
                sql(by_record)
                    .bind::<Nullable<Text>, _>(self.resources.first())
                    .bind::<Text, _>(key)
            }));
            if self.keys.is_empty() {
                queries
                    .push(sql(include_str!("by_time.sql")).bind::<Array<Text>, _>(&self.resources));
            }
        }
        let mut rows: Vec<Row> = store
            .transaction(|conn| {
                walk_indexes(conn)?;
                let load = |query| self.narrow(query, limit).rows::<Columns>().load(conn);
                Ok(queries.into_iter().map(load).collect::<QueryResult<Vec<Vec<Row>>>>()?)
            })?
            .into_iter()
            .flatten()
            .collect();
        rows.sort_by_key(|row| (self.keys.is_empty().then_some(row.written), row.sequence));
        Ok(rows)
    }

    /// Binds the conditions that all the statements share.
    fn narrow<'a>(&'a self, query: Statement<'a>, limit: usize) -> Statement<'a> {
        let mut query = query
            .bind::<Nullable<Text>, _>(&self.actor)
            .bind::<Nullable<Text>, _>(&self.tenant)
            .bind::<Nullable<Timestamptz>, _>(self.since.map(time::to_sql))
            .bind::<Nullable<Timestamptz>, _>(self.until.map(time::to_sql));
        if self.keys.is_empty() {
            let written_at = self.after.map(|cursor| time::to_sql(cursor.written_at));
            query = query.bind::<Nullable<Timestamptz>, _>(written_at);
        }
        query
            .bind::<Nullable<BigInt>, _>(self.after.map(|cursor| cursor.sequence))
            .bind::<BigInt, _>(limit as i64)
    }
}
