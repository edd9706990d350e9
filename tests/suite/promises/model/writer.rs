//! Random transactions that overlap with other writers'.
//!
//! A transaction locks each shard when it first needs it and keeps it until it ends. So it knows the
//! rows before and after itself exactly, while transaction ids and commits come in any order.

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Text};
use protobase_tests::waiting::Seen;

use super::oracle::{self, Expected, Row, Table};
use super::statements::{SHARDS, Statements};

pub struct Writer {
    pub conn: PgConnection,
    pub statements: Statements,
    /// Whether to turn capture off now and then.
    pub gaps: bool,
    pub expected: Seen<(i64, Expected)>,
}

pub fn read(conn: &mut PgConnection, shards: &[i32]) -> Table {
    let query = format!(
        "(select coalesce(jsonb_agg(to_jsonb(t) - 'ballast'), '[]')::text from things t where id / 10 = any (array{shards:?}))"
    );
    let rows: String = diesel::select(sql::<Text>(&query)).get_result(conn).unwrap();
    let rows: Vec<Row> = serde_json::from_str(&rows).unwrap();
    rows.into_iter().map(|row| (row["id"].as_i64().unwrap(), row)).collect()
}

impl Writer {
    fn run(&mut self, sql: &str) {
        self.conn.batch_execute(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.statements.random.u8(..chances) == 0
    }

    fn lock(&mut self, shard: i32) {
        self.run(&format!("select pg_advisory_xact_lock({shard})"));
    }

    pub fn transact(&mut self) {
        self.run("begin");
        let (mut held, mut spans, mut before) = (Vec::new(), Vec::new(), Table::new());
        let truncates = self.one_in(25);
        let mut wanted: Vec<i32> = (0..SHARDS).filter(|_| truncates || self.one_in(3)).collect();
        if wanted.is_empty() {
            wanted.push(self.statements.random.i32(0..SHARDS));
        }
        if truncates {
            wanted.iter().for_each(|shard| self.lock(*shard));
        }
        for shard in wanted {
            self.lock(shard);
            held.push(shard);
            before.extend(read(&mut self.conn, &[shard]));
            self.steps(&held);
        }
        if truncates {
            let truncate = self.statements.truncate();
            self.run(&truncate);
            self.steps(&held);
        }
        if self.gaps && self.one_in(3) {
            spans.push((before, read(&mut self.conn, &held)));
            let unseen = self.statements.unseen(held[0]);
            self.run(&format!(
                "set local changes.capture = 'off'; {unseen}; set local changes.capture = 'on'"
            ));
            before = read(&mut self.conn, &held);
            self.steps(&held);
        }
        if self.one_in(8) {
            return self.run("rollback");
        }
        spans.push((before, read(&mut self.conn, &held)));
        let id: i64 =
            diesel::select(sql::<BigInt>("txid_current()")).get_result(&mut self.conn).unwrap();
        oracle::changes(&spans, id.cast_unsigned())
            .into_iter()
            .for_each(|change| self.expected.push(change));
        self.run("commit");
    }

    fn steps(&mut self, held: &[i32]) {
        for _ in 0..self.statements.random.u8(1..6) {
            let writes = Vec::from_iter(
                (0..self.statements.random.u8(1..3)).map(|_| self.statements.write(held)),
            );
            let writes = writes.join("; ");
            let outcome = self.conn.batch_execute(&format!("savepoint step; {writes}"));
            if let Err(error) = &outcome {
                assert!(error.to_string().contains("duplicate key"), "{writes}: {error}");
            }
            let undo = outcome.is_err() || self.one_in(6);
            self.run(if undo { "rollback to step; release step" } else { "release step" });
        }
    }
}
