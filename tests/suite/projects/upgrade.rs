//! From a database and a project that the release of format 1 left, as `scripts/record-format-1` saved them.

#[path = "../../format_1/application.rs"]
mod application;
#[path = "../../format_1/models.rs"]
mod models;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel_migrations::FileBasedMigrations;
use protobase::__private::{Schemas, connect, install};
use protobase::operate::{JobState, Operator};
use protobase::prelude::*;
use protobase::testing::{TestDatabase, TestServer, TestWorker};
use protobase_tests::waiting::{Seen, eventually};

use self::models::{Label, Parcel};
use super::project::{Project, manifest};

const RECORDED_DELIVERIES: &str = include_str!("../../format_1/deliveries.txt");

fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("format_1").join(file)
}

fn read(file: &str) -> String {
    fs::read_to_string(fixture(file)).unwrap()
}

fn recorded_migrations() -> Vec<String> {
    let folders = fs::read_dir(fixture("migrations")).unwrap();
    let names = folders.map(|folder| folder.unwrap().file_name().into_string().unwrap());
    BTreeSet::from_iter(names.map(|name| format!("migrations/{name}"))).into_iter().collect()
}

fn recorded_database(server: &TestServer) -> TestDatabase {
    let database = server.database();
    database.migrate(FileBasedMigrations::from_path(fixture("migrations")).unwrap());
    database.execute("truncate labels; truncate changes.outbox, changes.resources, changes.protobase_changes, jobs.protobase_jobs");
    database.execute(&read("data.sql"));
    database.execute(&read("grants.sql"));
    database
}

fn upgrade(database: &TestDatabase) {
    let resources = [Parcel::descriptor().clone(), Label::descriptor().clone()];
    install(&mut database.connect(), &Schemas::default(), &resources, None).unwrap();
}

fn as_role(database: &TestDatabase, role: &str) -> String {
    database.url().replacen("postgres@", &format!("{role}@"), 1)
}

/// Writes and enqueues until told to stop. No statement may fail.
fn write(url: &str, rounds: &AtomicUsize, stop: &AtomicBool) {
    let mut conn = PgConnection::establish(url).unwrap();
    while !stop.load(SeqCst) {
        conn.batch_execute(
            "update parcels set n = n + 1, code = 'PLANTED' || n; update labels set n = n + 1 where id < 4;
             select jobs.enqueue('chore', '\"meanwhile\"')",
        )
        .unwrap();
        rounds.fetch_add(1, SeqCst);
        // At the pace of a busy table, for as long as the project takes to build.
        std::thread::sleep(Duration::from_millis(40));
    }
}

/// A line of `application::line`.
#[derive(Debug, Clone, PartialEq)]
struct Delivery {
    subscription: String,
    id: String,
    event: String,
    record: i32,
    n: i32,
}

impl Delivery {
    fn parse(line: &str) -> Self {
        let [subscription, id, event, record, n] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (record, n) = (record.parse().unwrap(), n.parse().unwrap());
        Self { subscription: subscription.into(), id: id.into(), event: event.into(), record, n }
    }

    fn recorded(outcome: &str) -> Vec<Self> {
        let lines = RECORDED_DELIVERIES.lines().filter_map(|line| line.strip_prefix(outcome));
        lines.map(|line| Self::parse(line.trim())).collect()
    }
}

/// The values of `n` that a subscription got of each record of a table, in the order of arrival.
fn counted(deliveries: &[Delivery], subscription: &str, table: &str) -> BTreeMap<i32, Vec<i32>> {
    let mut records = BTreeMap::<_, Vec<_>>::new();
    for it in deliveries.iter().filter(|it| it.subscription == subscription) {
        if it.event.starts_with(table) && !it.event.ends_with("snapshot") {
            records.entry(it.record).or_default().push(it.n);
        }
    }
    records
}

/// Every value of `n` that the table's records have had, from `first` on.
fn counted_up(database: &TestDatabase, rows: &str, first: i32) -> BTreeMap<i32, Vec<i32>> {
    let rows = database.column(&format!("select id || ' ' || n from {rows}"));
    let count_up = |row: &String| {
        let (id, n) = row.split_once(' ').unwrap();
        (id.parse().unwrap(), Vec::from_iter(first..=n.parse().unwrap()))
    };
    rows.iter().map(count_up).collect()
}

#[test]
fn one_migrate_upgrades_under_writes_and_everything_arrives_in_order() {
    let server = TestServer::start();
    let mut project = Project::empty();
    project.db = recorded_database(&server);
    let database = &project.db;
    project.write("Cargo.toml", &manifest("upgraded", ""));
    project.write(".env", &format!("DATABASE_URL='{}'", database.url()));
    project.write("src/lib.rs", &read("models.rs"));
    project.write("protobase.lock", &read("protobase.lock"));
    for folder in recorded_migrations() {
        for file in ["up.sql", "down.sql"].map(|file| format!("{folder}/{file}")) {
            project.write(&file, &read(&file));
        }
    }
    let (delivered, chores) = (Seen::default(), Seen::default());
    let application = || {
        let (delivered, chores) = (delivered.clone(), chores.clone());
        let handle = move |subscription: &str, event: &AnyEvent| {
            assert!(subscription != "south" || !event.to_json().contains("north"), "{event:?}");
            delivered.push(Delivery::parse(&application::line(subscription, event)?));
            Ok(())
        };
        let work = move |name| {
            chores.push(name);
            Ok(())
        };
        application::describe(connect::pool(&as_role(database, "app"), 10).unwrap(), handle, work)
    };
    let refusal = application().build().unwrap_err().to_string();
    assert!(refusal.contains("earlier format") && refusal.contains("migrate"), "{refusal}");

    project.fails("migrate --check", "earlier format");
    let (rounds, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| write(&as_role(database, "billing"), &rounds, &stop));
        let migrated = project.run_in("", "migrate");
        let before = rounds.load(SeqCst);
        eventually("writes go on", || writer.is_finished() || rounds.load(SeqCst) > before + 1);
        stop.store(true, SeqCst);
        migrated.unwrap();
    });
    assert_eq!(project.succeeds("migrate"), "Up to date.\n");

    let worker = TestWorker::start(application());
    let operator = worker.app().operator();
    worker.run_until_idle();
    assert_eq!(counted(&delivered.all(), "paused", "parcels"), BTreeMap::new());
    assert_eq!(operator.jobs().state(JobState::Dead).count().unwrap(), 2);
    assert_eq!(operator.backfill("labels", "search").unwrap().run().unwrap().rows, 300);
    operator.resume("paused").unwrap();
    operator.jobs().retry().unwrap();
    operator.jobs().state(JobState::Waiting).retry().unwrap();
    worker.advance(Duration::from_secs(24 * 3600));
    assert_eq!(operator.jobs().count().unwrap(), 0);

    let all = [Delivery::recorded("done"), delivered.all()].concat();
    for subscription in ["steady", "paused", "failing"] {
        assert_eq!(counted(&all, subscription, "parcels"), counted_up(database, "parcels", 0));
        assert_eq!(
            counted(&all, subscription, "labels"),
            counted_up(database, "labels where id < 4", 1)
        );
    }
    assert_eq!(counted(&all, "south", "parcels"), counted_up(database, "parcels where id > 2", 2));
    let snapshots = all.iter().filter(|it| it.event == "labels.snapshot").map(|it| it.record);
    let mut snapshots = Vec::from_iter(snapshots);
    snapshots.sort_unstable();
    assert_eq!(snapshots, Vec::from_iter(1..=300));

    // A retry, a dead letter and what was only in the log keep the ids that they were given.
    let failed = Delivery::recorded("failed");
    let retried = Vec::from_iter(failed.iter().filter(|it| it.subscription == "failing"));
    assert_eq!(retried.len(), 2);
    assert!(retried.iter().all(|it| delivered.all().contains(it)), "{retried:?}");
    let ids_of = |name| {
        BTreeSet::from_iter(all.iter().filter(|it| it.subscription == name).map(|it| &it.id))
    };
    assert_eq!(ids_of("paused"), ids_of("steady"));

    let done = chores.all();
    let count = |name| done.iter().filter(|it| *it == name).count();
    assert_eq!((count("dead"), count("meanwhile")), (1, rounds.load(SeqCst)));
    assert!(count("nightly") >= 1);
    assert!(
        done.iter().filter(|it| ["first", "second"].contains(&it.as_str())).eq(["first", "second"])
    );

    for (id, counts) in counted_up(database, "parcels", 0) {
        let page = worker.app().history::<Parcel>().record(&id).limit(10_000).load().unwrap();
        assert!(page.entries.iter().rev().map(|entry| entry.record().n).eq(counts));
    }
    assert!(
        !database
            .value("select string_agg(h::text, '') from changes.history h")
            .contains("PLANTED")
    );
}

#[test]
fn a_change_of_tenant_that_format_1_stored_has_two_sides() {
    let server = TestServer::start();
    let database = recorded_database(&server);
    upgrade(&database);
    let operations = |tenant| {
        let history = Operator::connect(database.url()).unwrap().history();
        let page = history.record("parcels", &["3"]).tenant(tenant).load().unwrap();
        Vec::from_iter(page.entries.iter().rev().map(|entry| entry.operation.as_str()))
    };
    assert_eq!(operations("north"), ["create", "update", "delete"]);
    assert_eq!(operations("south"), ["create", "update"]);
}

#[test]
fn an_open_transaction_holds_up_the_upgrade_and_not_other_writers() {
    let server = TestServer::start();
    let database = recorded_database(&server);
    let mut slow = database.connect();
    slow.batch_execute("begin; update parcels set n = n + 1 where id = 1").unwrap();
    std::thread::scope(|scope| {
        let upgrading = scope.spawn(|| upgrade(&database));
        let waiting = "select count(*) from pg_locks where relation = 'changes.outbox'::regclass and not granted";
        eventually("it waits for the outbox", || database.value(waiting) != "0");
        for _ in 0..5 {
            database.execute(
                "update labels set n = n + 1 where id = 1; select jobs.enqueue('chore', '\"a\"')",
            );
        }
        assert!(!upgrading.is_finished());
        slow.batch_execute("update parcels set n = n + 1 where id = 2; commit").unwrap();
    });
    assert_eq!(database.value("select format from changes.protobase_changes"), "2");
}

#[test]
fn no_role_gains_or_loses_a_right() {
    let server = TestServer::start();
    let database = recorded_database(&server);
    database.execute("alter default privileges grant all on tables to billing; grant select on changes.log to billing");
    upgrade(&database);
    let tables = |role: &str, privilege: &str| {
        database.column(&format!(
            "select relname from pg_class where relnamespace::regnamespace::text in ('changes', 'jobs') \
             and relkind = 'r' and {privilege} has_table_privilege('{role}', oid, 'select')"
        ))
    };
    assert_eq!(tables("billing", ""), ["log"]);
    assert_eq!(tables("app", "not"), [""; 0]);
    let functions = "select proname from pg_proc where pronamespace::regnamespace::text in ('changes', 'jobs') \
                     and has_function_privilege('billing', oid, 'execute')";
    assert_eq!(database.column(functions), ["enqueue"]);
}

/// As when a second service sets up a new database that the first has already taken to format 2.
#[test]
fn the_released_migrations_can_run_after_the_upgrade() {
    let server = TestServer::start();
    let database = recorded_database(&server);
    database.execute("create publication everything for all tables");
    upgrade(&database);
    for folder in &recorded_migrations()[1..] {
        database.execute(&read(&format!("{folder}/up.sql")));
    }
    upgrade(&database);
    let application = application::describe(database.pool(), |_, _| Ok(()), |_| Ok(()));
    TestWorker::start(application).run_until_idle();
    assert_eq!(database.value("select count(*) from changes.outbox"), "0");
}
