//! Finding and reading the outbox's committed rows, in batches that respect each record's order.

use std::io::Write;

use diesel::connection::SimpleConnection;
use diesel::data_types::PgTimestamp;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::prelude::*;
use diesel::serialize::{self, IsNull, Output, ToSql};
use diesel::sql_types::{Array, BigInt, Bool, Integer, Nullable, SqlType, Text, Timestamptz};

use crate::error::{Error, Result};
use crate::store::{LIMIT_IDLING, Store, WithRows};

const BATCH_BYTES: i32 = 2 * 1024 * 1024;

#[derive(SqlType, diesel::query_builder::QueryId)]
#[diesel(postgres_type(oid = 27, array_oid = 1010))]
pub struct Tid;

/// Where a row is in the table. It can go stale, so whoever uses it checks the rows' ids.
#[derive(Debug, Clone, Copy, Default, FromSqlRow)]
pub struct Address([u8; 6]);

impl FromSql<Tid, Pg> for Address {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(value.as_bytes().try_into()?))
    }
}

impl ToSql<Tid, Pg> for Address {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        out.write_all(&self.0)?;
        Ok(IsNull::No)
    }
}

#[derive(Debug, Clone, Queryable)]
pub struct Row {
    pub address: Address,
    pub id: i64,
    pub transaction: i64,
    pub started: PgTimestamp,
    pub written: PgTimestamp,
    pub stretch: Option<i64>,
    pub quiet: bool,
    pub resource: String,
    pub snapshot: bool,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub old_digests: Option<String>,
    pub new_digests: Option<String>,
    pub changed: Option<Vec<String>>,
    pub actor: Option<String>,
    pub role: String,
    pub audience: Option<String>,
}

type MaybeText = Nullable<Text>;

// `xid8` has the binary form of `bigint`.
#[rustfmt::skip]
type RowType = (
    Tid, BigInt, BigInt, Timestamptz, Timestamptz, Nullable<BigInt>, Bool, Text, Bool, Text,
    MaybeText, MaybeText, MaybeText, MaybeText, Nullable<Array<Text>>, MaybeText, Text, MaybeText,
);

impl Row {
    /// This row's share of the sum by which a set of rows is recognised.
    pub fn checksum(&self) -> i64 {
        self.id & 0xffff_ffff
    }
}

/// As much of a batch as fits in memory.
pub enum Part {
    Listed(Vec<Address>, i64),
    /// Its rows are listed in the table `batches`.
    Planned(i64),
}

#[derive(Queryable)]
struct Found {
    snapshot: String,
    rows: Option<Vec<Address>>,
    checksum: i64,
    parts: Option<Vec<i64>>,
    batches: Option<Vec<i64>>,
}

pub struct Outbox<'a> {
    store: &'a Store,
    lease: i64,
    /// A snapshot whose rows have all been handed out.
    drained: Option<String>,
}

impl<'a> Outbox<'a> {
    pub fn new(store: &'a Store, lease: i64) -> Self {
        Self { store, lease, drained: None }
    }

    /// All that has committed since the last call, as batches of parts. Dispatch them all, in order.
    pub fn pending(&mut self) -> Result<Vec<Vec<Part>>> {
        let mut found = self.store.run(|conn| self.find(conn, false))?;
        if found.rows.is_none() {
            // Planning takes time by the size of the backlog. Cut short, it would never end.
            found = self.store.transaction(|conn| {
                conn.batch_execute(&format!("set local statement_timeout = 0; {LIMIT_IDLING}"))?;
                Ok(self.find(conn, true)?)
            })?;
        }
        self.drained = Some(found.snapshot);
        let Some((parts, batches)) = found.parts.zip(found.batches) else {
            let rows = found.rows.filter(|rows| !rows.is_empty());
            return Ok(Vec::from_iter(rows.map(|rows| vec![Part::Listed(rows, found.checksum)])));
        };
        let planned: Vec<(i64, i64)> = batches.into_iter().zip(parts).collect();
        let batches = planned.chunk_by(|a, b| a.0 == b.0);
        Ok(batches
            .map(|batch| batch.iter().map(|(_, part)| Part::Planned(*part)).collect())
            .collect())
    }

    fn find(&self, conn: &mut PgConnection, may_plan: bool) -> QueryResult<Found> {
        type Numbers = Nullable<Array<BigInt>>;
        (self.store.sql("select * from {changes}.pending($1, $2::pg_snapshot, $3, $4)"))
            .bind::<BigInt, _>(self.lease)
            .bind::<MaybeText, _>(&self.drained)
            .bind::<Integer, _>(BATCH_BYTES)
            .bind::<Bool, _>(may_plan)
            .rows::<(Text, Nullable<Array<Tid>>, BigInt, Numbers, Numbers)>()
            .get_result(conn)
    }

    /// The part's rows by id.
    pub fn read(&self, part: Part) -> Result<Vec<Row>> {
        let (addresses, checksum) = match part {
            Part::Listed(addresses, checksum) => (addresses, checksum),
            Part::Planned(part) => {
                let query = (self.store)
                    .sql("delete from {changes}.batches where lease = $1 and part = $2 returning rows, id_sum")
                    .bind::<BigInt, _>(self.lease)
                    .bind::<BigInt, _>(part)
                    .rows::<(Array<Tid>, BigInt)>();
                self.store.run(|conn| query.get_result(conn).optional())?.ok_or_else(moved)?
            }
        };
        let query = self.store.sql(include_str!("read.sql")).bind::<Array<Tid>, _>(&addresses);
        let mut rows: Vec<Row> = self.store.run(|conn| query.rows::<RowType>().load(conn))?;
        if rows.len() != addresses.len() || rows.iter().map(Row::checksum).sum::<i64>() != checksum
        {
            return Err(moved());
        }
        rows.sort_unstable_by_key(|row| row.id);
        Ok(rows)
    }
}

fn moved() -> Error {
    Error::Stored("the outbox was rewritten while it was read".into())
}
