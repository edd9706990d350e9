use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Nullable, Text, Timestamptz};
use jiff::Timestamp;

use super::Cursor;
use super::row::{COLUMNS, Columns, Row};
use crate::error::Result;
use crate::store::{Store, WithRows, fill, time};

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
    /// With it, there is one resource.
    pub key: Option<String>,
    pub actor: Option<String>,
    pub tenant: Option<String>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
    pub after: Option<Cursor>,
}

impl Selection {
    pub fn newest(&self, store: &Store, limit: usize) -> Result<Vec<Row>> {
        self.load(store, "desc", limit)
    }

    pub fn oldest(&self, store: &Store) -> Result<Option<Row>> {
        Ok(self.load(store, "asc", 1)?.pop())
    }

    fn load(&self, store: &Store, direction: &str, limit: usize) -> Result<Vec<Row>> {
        let sql = |template: &str| {
            store.sql(&fill(template, &[("direction", direction), ("columns", COLUMNS)]))
        };
        let query = match &self.key {
            Some(key) => sql(include_str!("by_record.sql"))
                .bind::<Nullable<Text>, _>(self.resources.first())
                .bind::<Text, _>(key),
            None => sql(include_str!("by_time.sql")).bind::<Array<Text>, _>(&self.resources),
        };
        let mut query = query
            .bind::<Nullable<Text>, _>(&self.actor)
            .bind::<Nullable<Text>, _>(&self.tenant)
            .bind::<Nullable<Timestamptz>, _>(self.since.map(time::to_sql))
            .bind::<Nullable<Timestamptz>, _>(self.until.map(time::to_sql));
        if self.key.is_none() {
            let written_at = self.after.map(|cursor| time::to_sql(cursor.written_at));
            query = query.bind::<Nullable<Timestamptz>, _>(written_at);
        }
        let query = query
            .bind::<Nullable<BigInt>, _>(self.after.map(|cursor| cursor.sequence))
            .bind::<BigInt, _>(limit as i64);
        store.transaction(|conn| {
            walk_indexes(conn)?;
            Ok(query.rows::<Columns>().load(conn)?)
        })
    }
}
