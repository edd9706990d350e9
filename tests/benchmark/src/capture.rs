//! The time that capture adds to a write.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::testing::TestDatabase;

use crate::report::{contender, interleave, seconds, table};
use crate::stage::{Stage, insert_orders, rest};

#[derive(Clone, Copy)]
enum Capture {
    Nothing,
    Protobase,
    Pgq,
    Generic,
}

const CAPTURES: [(&str, Capture); 4] = [
    ("bare", Capture::Nothing),
    ("Protobase", Capture::Protobase),
    ("PgQ", Capture::Pgq),
    ("generic trigger", Capture::Generic),
];

impl Capture {
    fn database(self, stage: &Stage, rows: usize) -> TestDatabase {
        let database = stage.bare_orders();
        database.execute(&insert_orders(rows));
        match self {
            Self::Nothing => {}
            Self::Protobase => {
                database.install::<crate::model::Order>();
            }
            Self::Pgq => database.execute(
                "create extension pgq; select pgq.create_queue('changes');
                 create trigger capture after insert or update or delete on orders for each row
                 execute function pgq.jsontriga('changes', 'backup', 'ignore=iban')",
            ),
            Self::Generic => {
                database.execute(include_str!("../peers/generic_capture.sql"));
                database.execute(
                    "call baseline.watch('orders', 'orders', '{id,number,status,total,notes,deleted_at}', '{iban}')",
                );
            }
        }
        rest(&database);
        database
    }

    fn check(self, database: &TestDatabase, rows: usize) {
        let table = match self {
            Self::Nothing => return,
            Self::Protobase => "changes.outbox",
            Self::Pgq => "pgq.event_template",
            Self::Generic => "baseline.outbox",
        };
        assert_eq!(database.value(&format!("select count(*) from {table}")), rows.to_string());
    }
}

fn compare(stage: &Stage, title: &str, unit: &str, measure: impl Fn(Capture) -> f64) {
    let measure = &measure;
    let contenders = CAPTURES.map(|(name, capture)| contender(name, move || measure(capture)));
    let medians = interleave(stage.rounds, contenders.into());
    let bare = medians[0].1;
    let added = Vec::from_iter(medians[1..].iter().map(|(name, time)| (*name, time - bare)));
    table(&format!("{title} (bare: {bare:.0} {unit})"), &format!("{unit} added"), &added);
}

pub fn bulk_writes(stage: &Stage) {
    let rows = stage.scaled(100_000);
    let (update, insert) = ("update orders set total = total + 1".into(), insert_orders(rows));
    for (verb, existing, sql) in [("Update", rows, update), ("Insert", 0, insert)] {
        compare(stage, &format!("{verb} of {rows} rows"), "ms", |capture| {
            let database = capture.database(stage, existing);
            let mut conn = database.connect();
            let took = seconds(|| conn.batch_execute(&sql).unwrap());
            capture.check(&database, rows);
            took * 1e3
        });
    }
}

pub fn single_writes(stage: &Stage) {
    let writes = stage.scaled(32_000);
    for clients in [1, 16] {
        compare(stage, &format!("One-row update, {clients} at a time"), "µs", |capture| {
            let database = capture.database(stage, writes);
            let mut connections = Vec::from_iter((0..clients).map(|_| database.connect()));
            let write = |client: usize, conn: &mut PgConnection| {
                // Waiting for the disk costs each contender the same, and its noise would hide the rest.
                conn.batch_execute("set synchronous_commit = off").unwrap();
                conn.batch_execute(
                    "prepare pay(int) as update orders set total = total + 1 where id = $1",
                )
                .unwrap();
                for id in (client + 1..=writes).step_by(clients) {
                    conn.batch_execute(&format!("execute pay({id})")).unwrap();
                }
            };
            let took = seconds(|| {
                std::thread::scope(|scope| {
                    for (client, conn) in connections.iter_mut().enumerate() {
                        scope.spawn(move || write(client, conn));
                    }
                });
            });
            capture.check(&database, writes);
            took * 1e6 / writes as f64
        });
    }
}
