//! Finding and reading the outbox's committed rows.

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Integer, Nullable, Text};

use super::row::{Address, Row, RowSet, RowType, Tid};
use super::{Halt, Outcome};
use crate::error::Error;
use crate::store::{Epoch, Store, WithRows};

pub const BATCH_BYTES: i32 = 2 * 1024 * 1024;
/// More rows than fit in a batch, since each counts for at least 200 bytes.
pub const TOO_MANY_ROWS: i32 = BATCH_BYTES / 200 + 1;
/// Parsed, an actor can take 30 times its size, and every row of a transaction has a copy.
const LONGEST_ACTOR: i32 = 16 * 1024 * 1024;

/// Whether statements obey the server's `statement_timeout` and `transaction_timeout`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeLimits {
    Kept,
    Lifted,
}

/// What has committed and is not dispatched.
#[derive(Queryable)]
pub struct Pending {
    pub snapshot: String,
    addresses: Option<Vec<Address>>,
    checksum: i64,
    /// False if the outbox may hold rows that were restored from another server.
    pub is_local: bool,
    /// How many transactions the server lets be open at once. Only a backlog has it.
    pub most_writers: Option<i32>,
}

impl Pending {
    /// `None` for a backlog, which is more than one batch.
    pub fn take_rows(&mut self) -> Option<RowSet> {
        self.addresses.take().map(|addresses| RowSet { addresses, checksum: self.checksum })
    }
}

/// What a [`Row`] has for its images.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Images {
    Whole,
    Hashed,
}

/// Where one image is.
#[derive(Clone, Copy)]
pub struct ImagePlace {
    pub address: Address,
    pub id: i64,
    pub is_old: bool,
}

/// The outbox, as the holder of the dispatcher's lease works on it.
#[derive(Clone, Copy)]
pub struct Outbox<'a> {
    pub store: &'a Store,
    pub lease: i64,
    pub epoch: Epoch,
    pub limits: TimeLimits,
    /// Asked before each statement, so that no long scan delays the end of the work.
    pub is_over: &'a (dyn Fn() -> bool + Sync),
}

impl Outbox<'_> {
    #[track_caller]
    pub fn run<T>(
        &self,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Outcome<T> {
        if (self.is_over)() {
            return Err(Halt::Over);
        }
        Ok(match self.limits {
            TimeLimits::Kept => self.store.run(statement)?,
            TimeLimits::Lifted => self.store.run_without_time_limits(statement)?,
        })
    }

    /// `drained` is a snapshot whose rows have all been dispatched.
    pub fn pending(&self, drained: Option<&str>) -> Outcome<Pending> {
        let query =
            (self.store.sql("select * from {changes}.pending($1, $2::pg_snapshot, $3, $4)"))
                .bind::<BigInt, _>(self.lease)
                .bind::<Nullable<Text>, _>(drained)
                .bind::<Integer, _>(BATCH_BYTES)
                .bind::<Integer, _>(TOO_MANY_ROWS)
                .rows::<(Text, Nullable<Array<Tid>>, BigInt, Bool, Nullable<Integer>)>();
        self.run(|conn| query.get_result(conn))
    }

    /// Notes that no restored row is left.
    pub fn mark_local(&self) -> Outcome<()> {
        let query = (self.store.sql("select {changes}.mark_outbox_local($1, $2)"))
            .bind::<BigInt, _>(self.lease)
            .bind::<BigInt, _>(self.epoch.incarnation);
        self.run(|conn| query.execute(conn)).map(drop)
    }

    /// The rows by id.
    pub fn read(&self, set: &RowSet, images: Images) -> Outcome<Vec<Row>> {
        let query = (self.store.sql(include_str!("read.sql")))
            .bind::<Array<Tid>, _>(&set.addresses)
            .bind::<Bool, _>(images == Images::Hashed)
            .bind::<Integer, _>(LONGEST_ACTOR);
        let mut rows: Vec<Row> = self.run(|conn| query.rows::<RowType>().load(conn))?;
        if !set.is_exactly(&rows) {
            return Err(moved());
        }
        if let Some((id, op)) = rows.iter().find_map(|row| Some((row.id, row.unknown_op.as_ref()?)))
        {
            return Err(Halt::Failed(Error::Stored(format!(
                "row {id} of the outbox has the operation {op:?}, which this build does not know: \
                 upgrade Protobase"
            ))));
        }
        rows.sort_unstable_by_key(|row| row.id);
        Ok(rows)
    }

    pub fn read_image(&self, place: ImagePlace) -> Outcome<String> {
        let query = (self.store)
            .sql("select case when $3 then old else new end from {changes}.outbox where ctid = $1 and id = $2")
            .bind::<Tid, _>(place.address)
            .bind::<BigInt, _>(place.id)
            .bind::<Bool, _>(place.is_old);
        self.run(|conn| query.rows::<Text>().get_result(conn).optional())?.ok_or_else(moved)
    }
}

fn moved() -> Halt {
    Halt::Failed(Error::Stored("the outbox was rewritten while it was read".into()))
}
