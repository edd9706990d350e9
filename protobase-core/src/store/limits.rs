//! Running what cannot be cut into short statements, on a server that limits their time.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;

use super::Store;
use crate::error::Result;

/// Text of more bytes than this may take longer to move than the server allows a statement.
pub const LARGE_BYTES: usize = 4 * 1024 * 1024;

/// Until the transaction ends, its statements can take any time.
pub fn lift_time_limits(conn: &mut PgConnection) -> QueryResult<()> {
    conn.batch_execute(include_str!("limits.sql"))
}

impl Store {
    /// As [`Store::run`], whatever `statement_timeout` and `transaction_timeout` say.
    #[track_caller]
    pub fn run_without_time_limits<T>(
        &self,
        statement: impl FnOnce(&mut PgConnection) -> QueryResult<T>,
    ) -> Result<T> {
        self.transaction(|conn| {
            lift_time_limits(conn)?;
            Ok(statement(conn)?)
        })
    }
}
