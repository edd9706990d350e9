//! An application with one of each kind of work, whose worker runs in the test's process.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use diesel::connection::SimpleConnection;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{Builder, JobOptions, Pool, Worker};
use protobase_tests::items::Item;
use protobase_tests::waiting::{Seen, eventually};

/// The shortest with which a connection is given up after half a lease, as it is by default.
pub const LEASE: Duration = Duration::from_secs(4);

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Chore(pub i32);

impl Job for Chore {
    const KIND: &'static str = "chore";
}

#[derive(Default)]
pub struct Application {
    written: AtomicI32,
    /// Each record, with the event's id.
    pub delivered: Seen<(i32, String)>,
    chores: Seen<i32>,
}

/// The library cannot see this pool's URL, as with any pool of an application's own.
pub fn own_pool(url: &str, size: u32) -> Pool {
    protobase::__private::connect::pool(url, size).unwrap()
}

/// Runs the cases side by side, since they mostly wait.
pub fn for_each_case<T: Send + std::fmt::Debug>(
    cases: impl IntoIterator<Item = T>,
    test: impl Fn(T) + Sync,
) {
    std::thread::scope(|scope| {
        for case in cases {
            let thread = std::thread::Builder::new().name(format!("{case:?}"));
            thread.spawn_scoped(scope, || test(case)).unwrap();
        }
    });
}

/// Runs test functions side by side, each on a thread with its name.
macro_rules! side_by_side {
    ($($test:ident,)*) => {
        std::thread::scope(|scope| {$(
            std::thread::Builder::new().name(stringify!($test).into()).spawn_scoped(scope, $test).unwrap();
        )*})
    };
}
pub(super) use side_by_side;

impl Application {
    pub fn start(&self, builder: Builder) -> Worker {
        let retry = Retry::exponential(1000, Duration::from_millis(20), Duration::from_secs(1));
        let all = |name| Subscription::<Event<Item>>::all(name).retry(retry.clone());
        let (delivered, chores) = (self.delivered.clone(), self.chores.clone());
        let code = all("code").run(move |event, _| {
            delivered.push((event.record().id, event.id()));
            Ok(())
        });
        let ledger = all("ledger").run_in_transaction(|event, conn, _| {
            Ok(conn.batch_execute(&format!(
                "insert into ledger (id) values ({})",
                event.record().id
            ))?)
        });
        let options = JobOptions::new().concurrency(2).retry(retry);
        let app = builder.job_with(options, move |Chore(id), context| {
            context.db()?.batch_execute("delete from ledger where false")?;
            chores.push(id);
            Ok(())
        });
        // A part that cannot store its work would try until the grace period ends.
        let app = app.shutdown_grace(Duration::from_secs(1));
        app.subscribe(code).subscribe(ledger).build().unwrap().start().unwrap()
    }

    /// Adds a record and a job.
    pub fn write(&self, database: &TestDatabase) {
        let id = self.written.fetch_add(1, SeqCst) + 1;
        database.execute(&format!(
            "insert into items values ({id}); select jobs.enqueue('chore', '{id}'::json)"
        ));
    }

    /// Writes once more, and waits until every record and job in the database has had its effects.
    #[track_caller]
    pub fn catches_up(&self, database: &TestDatabase) {
        self.write(database);
        let records = database.column("select id from items order by id");
        let ids = BTreeSet::from_iter(records.iter().map(|id| id.parse().unwrap()));
        let booked = || database.column("select id from ledger order by id");
        eventually("all is done", || {
            std::thread::sleep(Duration::from_millis(100));
            ids.is_subset(&self.delivered.all().into_iter().map(|(id, _)| id).collect())
                && ids.is_subset(&self.chores.all().into_iter().collect())
                && booked().len() >= records.len()
        });
        assert_eq!(booked(), records);
    }
}

/// Tells what the worker's health was when a test failed.
struct HealthOnFailure<'a>(&'a Worker);

impl Drop for HealthOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("its health: {}", self.0.health());
        }
    }
}

#[track_caller]
pub fn becomes_ready(worker: &Worker) {
    let _told = HealthOnFailure(worker);
    eventually("it is ready", || worker.health().is_ready());
}

/// Waits until both `health()` and `status` have shown a problem with this text.
#[track_caller]
pub fn shows_problem(worker: &Worker, database: &TestDatabase, text: &str) {
    let _told = HealthOnFailure(worker);
    let operator = protobase::operate::Operator::connect(database.url()).unwrap();
    let (mut in_health, mut in_status) = (false, false);
    eventually(&format!("health and status say {text:?}"), || {
        std::thread::sleep(Duration::from_millis(50));
        in_health |= worker.health().to_string().contains(text);
        let problems = || operator.status().unwrap().problems(Duration::from_secs(300));
        in_status = in_status || in_health && problems().iter().any(|it| it.message.contains(text));
        in_status
    });
}
