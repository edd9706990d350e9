//! Random transactions, some of which change the schema in between their writes.
//!
//! A transaction locks its shards first, so it knows their rows before and after itself exactly. One
//! that changes the schema locks them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use diesel::connection::{AnsiTransactionManager, SimpleConnection, TransactionManager};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use protobase_tests::waiting::Seen;
use serde_json::{Value, json};

use super::SHARDS;
use super::schema::Alteration::*;
use super::schema::Schema;

/// A record before and after a transaction, in the last shape.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub before: Option<Value>,
    pub after: Option<Value>,
}

type Table = BTreeMap<i64, Value>;

pub struct Writer<'a> {
    pub conn: PgConnection,
    pub random: fastrand::Rng,
    pub schema: &'a Mutex<Schema>,
    pub expected: Seen<(i64, Step)>,
}

/// What a row of any age means to the last build.
fn in_last_shape(row: &Value) -> Value {
    json!({
        "id": row["id"],
        "title": row.get("title").unwrap_or(&row["name"]),
        "nick": row["nick"].as_str().unwrap_or("anon"),
        "level": row["level"].as_i64().or(row["level"].as_bool().map(i64::from)),
        "stage": if row["stage"] == "live" { "live" } else { "pending" },
        "rank": row["rank"].as_i64().unwrap_or(4),
    })
}

impl Writer<'_> {
    fn run(&mut self, sql: &str) {
        self.conn.batch_execute(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    fn read(&mut self, shards: &[i32]) -> Table {
        let query = format!(
            "(select coalesce(jsonb_agg(t), '[]')::text from things t where id / 10 = any (array{shards:?}))"
        );
        let rows: String = diesel::select(sql::<Text>(&query)).get_result(&mut self.conn).unwrap();
        let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
        rows.iter().map(|row| (row["id"].as_i64().unwrap(), in_last_shape(row))).collect()
    }

    fn expect(&self, before: &Table, after: &Table) {
        for id in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let step = Step { before: before.get(id).cloned(), after: after.get(id).cloned() };
            if step.before != step.after {
                self.expected.push((*id, step));
            }
        }
    }

    pub fn transact(&mut self) {
        // Through Diesel, so that a migration's own transaction becomes a savepoint.
        AnsiTransactionManager::begin_transaction_sql(
            &mut self.conn,
            "begin isolation level read committed",
        )
        .unwrap();
        let evolves = self.random.u8(..8) == 0;
        let own = self.random.i32(0..SHARDS);
        let shards =
            Vec::from_iter((0..SHARDS).filter(|it| evolves || *it == own || self.random.bool()));
        shards.iter().for_each(|shard| self.run(&format!("select pg_advisory_xact_lock({shard})")));
        let mut before = self.read(&shards);
        let alone = evolves && self.random.u8(..3) == 0;
        if !alone {
            self.write(&shards);
        }
        if evolves && self.evolve(alone) {
            // A row that is gone when the key changes is another record than one that comes later.
            let present = self.read(&shards);
            let gone;
            (before, gone) = before.into_iter().partition(|(id, _)| present.contains_key(id));
            self.expect(&gone, &Table::new());
        }
        if !alone {
            self.write(&shards);
        }
        if !evolves && self.random.u8(..8) == 0 {
            return AnsiTransactionManager::rollback_transaction(&mut self.conn).unwrap();
        }
        let after = self.read(&shards);
        self.expect(&before, &after);
        AnsiTransactionManager::commit_transaction(&mut self.conn).unwrap();
    }

    /// Alters the table, migrates, or both. Returns whether changes got a new key.
    fn evolve(&mut self, alone: bool) -> bool {
        let mut schema = self.schema.lock().unwrap();
        let had_new_key = schema.captures(ChangeKey);
        let alters = schema.is_migrated() || self.random.u8(..3) == 0;
        let migrates = match alters.then(|| schema.alter(&mut self.conn)).flatten() {
            // Until then a renamed column is not captured.
            None | Some(Rename) => true,
            // Triggers cannot see this, so the writes on its two sides would be taken for one chain.
            Some(RenameLabel) if !alone => true,
            Some(_) => self.random.u8(..3) == 0,
        };
        if migrates {
            schema.migrate(&mut self.conn);
        }
        schema.captures(ChangeKey) && !had_new_key
    }

    /// A random value for each column but the key.
    fn values(&mut self) -> Vec<(&'static str, &'static str)> {
        let schema = self.schema.lock().unwrap();
        let by = |alteration, then, now| if schema.has(alteration) { now } else { then };
        let mut columns = vec![
            (by(Rename, "name", "title"), ["'a'", "null"]),
            ("nick", ["'b'", by(SetNotNull, "null", "'anon'")]),
            ("level", [by(Retype, "true", "2"), by(Retype, "false", "0")]),
            ("stage", ["'live'::stage", by(RenameLabel, "'draft'::stage", "'pending'::stage")]),
        ];
        columns.extend(schema.captures(Add).then_some(("rank", ["4", "5"])));
        columns
            .into_iter()
            .map(|(column, values)| (column, values[self.random.usize(..2)]))
            .collect()
    }

    fn write(&mut self, shards: &[i32]) {
        for _ in 0..self.random.u8(1..4) {
            let first = shards[self.random.usize(..shards.len())] * 10 + self.random.i32(0..4);
            let last = first + self.random.i32(0..3);
            let range = format!("id between {first} and {last}");
            let (columns, values): (Vec<_>, Vec<_>) = self.values().into_iter().unzip();
            let place = self.random.usize(..columns.len());
            let set = format!("{} = {}", columns[place], values[place]);
            let write = match self.random.u8(..8) {
                0..=2 => format!(
                    "insert into things (id, {}) select id, {} from generate_series({first}, {last}) id
                     on conflict (id) do update set {set}",
                    columns.join(", "),
                    values.join(", ")
                ),
                3 => format!("delete from things where {range}"),
                _ => format!("update things set {set} where {range}"),
            };
            self.run(&write);
        }
    }
}
