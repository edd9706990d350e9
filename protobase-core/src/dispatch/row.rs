//! The outbox's rows, and how a statement names them.

use std::io::Write;

use diesel::data_types::PgTimestamp;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::prelude::*;
use diesel::query_builder::QueryId;
use diesel::serialize::{self, IsNull, Output, ToSql};
use diesel::sql_types::{Array, BigInt, Bool, Nullable, SqlType, Text, Timestamptz};

#[derive(SqlType, QueryId)]
#[diesel(postgres_type(oid = 27, array_oid = 1010))]
pub struct Tid;

/// A transaction id. It has the binary form of `bigint`, and is read as one.
#[derive(SqlType, QueryId)]
#[diesel(postgres_type(oid = 5069, array_oid = 271))]
pub struct Xid8;

impl ToSql<Xid8, Pg> for i64 {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        ToSql::<BigInt, Pg>::to_sql(self, out)
    }
}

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

/// Some rows, with a sum of their ids that shows whether they are still at their addresses.
#[derive(Debug, Default)]
pub struct RowSet {
    pub addresses: Vec<Address>,
    pub checksum: i64,
}

impl RowSet {
    pub fn push(&mut self, address: Address, id: i64) {
        self.addresses.push(address);
        self.checksum += checksum(id);
    }

    pub fn is_exactly(&self, rows: &[Row]) -> bool {
        rows.len() == self.addresses.len()
            && rows.iter().map(|row| checksum(row.id)).sum::<i64>() == self.checksum
    }
}

fn checksum(id: i64) -> i64 {
    id & 0xffff_ffff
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
    /// The row's `op`, if it is none that this build knows.
    pub unknown_op: Option<String>,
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

#[rustfmt::skip]
pub type RowType = (
    Tid, BigInt, BigInt, Timestamptz, Timestamptz, Nullable<BigInt>, Bool, Text, Bool, MaybeText, Text,
    MaybeText, MaybeText, MaybeText, MaybeText, Nullable<Array<Text>>, MaybeText, Text, MaybeText,
);
