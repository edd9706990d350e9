use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};

use super::Entry;
use crate::error::{Error, Result};
use crate::store::{LARGE_BYTES, Store, WithRows};

/// A run of sequence numbers, and the entries of those among them that are for delivery.
#[derive(Debug, Queryable)]
pub struct Segment {
    pub first: i64,
    pub last: i64,
    /// One [`Entry`] a line.
    pub entries: String,
}

impl Segment {
    /// The next segments that reach past `sequence`. The first may start before it.
    pub fn read_after(store: &Store, sequence: i64) -> Result<Vec<Self>> {
        let read = |conn: &mut PgConnection, largest: i64| {
            let query = store.sql(include_str!("read.sql")).bind::<BigInt, _>(sequence);
            let query = query.bind::<BigInt, _>(largest).rows::<(BigInt, BigInt, Nullable<Text>)>();
            query.load::<(i64, i64, Option<String>)>(conn)
        };
        let mut rows = store.run(|conn| read(conn, LARGE_BYTES as i64))?;
        if matches!(rows.first(), Some((_, _, None))) {
            rows = store.run_without_time_limits(|conn| read(conn, i64::MAX))?;
        }
        let whole = |(first, last, entries): (_, _, Option<_>)| {
            Some(Self { first, last, entries: entries? })
        };
        Ok(rows.into_iter().map_while(whole).collect())
    }

    /// The last sequence of each segment that may hold the change whose last write has this outbox id.
    pub fn holding_write(store: &Store, write: i64) -> Result<Vec<i64>> {
        let query = store.sql("select last from {changes}.log where writes @> $1");
        store.run(|conn| query.bind::<BigInt, _>(write).rows::<BigInt>().load(conn))
    }

    /// The last sequence number given out.
    pub fn head(store: &Store) -> Result<i64> {
        let query = store.sql("select coalesce(max(last), 0) from {changes}.log");
        store.run(|conn| query.rows::<BigInt>().get_result(conn))
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'static>>> {
        self.entries_holding("")
    }

    /// Only those whose line has this text, which is far quicker to tell than to parse them.
    pub fn entries_holding(&self, text: &str) -> impl Iterator<Item = Result<Entry<'static>>> {
        self.entries.lines().filter(move |line| !line.is_empty() && line.contains(text)).map(
            |line| {
                serde_json::from_str(line).map_err(|error| {
                    // serde's message can quote the text.
                    let (last, column) = (self.last, error.column());
                    Error::Stored(format!(
                        "log segment {last} has a damaged entry, at column {column}"
                    ))
                })
            },
        )
    }
}
