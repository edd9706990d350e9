//! One `migrate` at a time in a database. Diesel takes no lock of its own.

use std::time::Duration;

use anyhow::Result;
use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Bool;

use crate::environment::Environment;
use crate::output;

const BETWEEN_TRIES: Duration = Duration::from_millis(100);
const TRY_LOCK: &str = "pg_try_advisory_xact_lock(hashtextextended('protobase migrate', 0))";

/// A transaction with a lock, which unlike a session's lock also holds through PgBouncer.
pub struct Turn {
    _transaction: PgConnection,
}

impl Turn {
    /// Tries until the lock is free. A statement that waited for it would keep a snapshot, and the
    /// holder's `create index concurrently` waits for every older snapshot.
    pub fn take(environment: &Environment) -> Result<Self> {
        let mut conn = environment.connect()?;
        if !try_lock(&mut conn)? {
            output::note("Waiting for another `migrate` in this database.");
            while !try_lock(&mut conn)? {
                std::thread::sleep(BETWEEN_TRIES);
            }
        }
        Ok(Self { _transaction: conn })
    }
}

fn try_lock(conn: &mut PgConnection) -> QueryResult<bool> {
    conn.batch_execute("begin isolation level read committed")?;
    let locked = diesel::select(sql::<Bool>(TRY_LOCK)).get_result(conn)?;
    // The query above keeps its snapshot until the next statement, so one must follow it.
    conn.batch_execute(if locked { include_str!("keep_turn.sql") } else { "rollback" })?;
    Ok(locked)
}
