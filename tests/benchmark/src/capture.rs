//! The time that capture adds to a write.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::testing::TestDatabase;

use crate::cores::{pin_session, pinned};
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

fn report_added(title: &str, unit: &str, medians: &[(&str, f64)]) {
    let bare = medians[0].1;
    let added = Vec::from_iter(medians[1..].iter().map(|(name, time)| (*name, time - bare)));
    table(&format!("{title} (bare: {bare:.0} {unit})"), &format!("{unit} added"), &added);
}

pub fn bulk_writes(stage: &Stage) {
    let rows = stage.scaled(100_000);
    let (update, insert) = ("update orders set total = total + 1".into(), insert_orders(rows));
    for (verb, existing, sql) in [("Update", rows, update), ("Insert", 0, insert)] {
        let measure = &|capture: Capture| {
            let database = capture.database(stage, existing);
            let mut conn = database.connect();
            let took = seconds(|| conn.batch_execute(&sql).unwrap());
            capture.check(&database, rows);
            took * 1e3
        };
        let contenders = CAPTURES.map(|(name, capture)| contender(name, move || measure(capture)));
        let medians = interleave(stage.rounds, contenders.into());
        report_added(&format!("{verb} of {rows} rows"), "ms", &medians);
    }
}

/// Short turns, since the machine's speed changes within the time that a long one would take.
const TURN: usize = 1_600;

fn take_turn(connections: &mut [PgConnection], first: usize) -> f64 {
    let clients = connections.len();
    let write = |client: usize, conn: &mut PgConnection| {
        for id in (first + client..first + TURN).step_by(clients) {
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
    took * 1e6 / TURN as f64
}

pub fn single_writes(stage: &Stage) {
    let turns = stage.scaled(stage.rounds * 15).max(1);
    // Waiting for the disk costs each contender the same, and its noise would hide the rest.
    let prepare = "set synchronous_commit = off;
        prepare pay(int) as update orders set total = total + 1 where id = $1";
    for clients in [1, 16] {
        let databases = CAPTURES.map(|(_, capture)| capture.database(stage, turns * TURN));
        let contenders = CAPTURES.iter().zip(&databases).map(|((name, _), database)| {
            let mut connections = Vec::from_iter((0..clients).map(|_| database.connect()));
            connections.iter_mut().for_each(|conn| conn.batch_execute(prepare).unwrap());
            if let [only] = &mut connections[..] {
                pin_session(only);
            }
            let mut firsts = (1..).step_by(TURN);
            contender(name, move || take_turn(&mut connections, firsts.next().unwrap()))
        });
        let contenders = contenders.collect();
        let race = || interleave(turns, contenders);
        let medians = if clients == 1 { pinned(race) } else { race() };
        for ((_, capture), database) in CAPTURES.iter().zip(&databases) {
            capture.check(database, turns * TURN);
        }
        report_added(&format!("One-row update, {clients} at a time"), "µs", &medians);
    }
}
