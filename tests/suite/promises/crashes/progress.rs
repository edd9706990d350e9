//! Workers whose heartbeats get through while their work does not.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use diesel::connection::{InstrumentationEvent, SimpleConnection};
use diesel::prelude::*;
use diesel::r2d2::{self, ConnectionManager, CustomizeConnection};
use protobase::Pool;
use protobase::prelude::*;
use protobase::testing::{TestDatabase, TestServer};
use protobase_tests::items;
use protobase_tests::waiting::{Gate, Seen, eventually};

use super::application::{
    Application, Chore, LEASE, becomes_ready, for_each_case, own_pool, shows_problem, side_by_side,
};
use super::fleet::prepare;

#[test]
fn a_lease_is_kept_only_by_progress() {
    side_by_side![
        a_part_that_keeps_failing_shows_it_and_goes_to_another_worker,
        what_is_only_slow_is_not_given_up_for_ever,
        a_thread_that_panics_is_started_again,
        a_stalled_kind_gives_back_its_jobs_except_the_running_and_the_locked,
        sessions_that_set_a_role_are_still_seen_and_ended,
        a_thread_that_hangs_in_a_condition_is_replaced,
    ];
}

/// A trigger on one of the library's tables, which runs this PL/pgSQL.
fn trigger(event: &str, body: &str) -> String {
    format!(
        "create function public.hinder() returns trigger language plpgsql as $$ begin {body}; return null; end $$;
         create trigger hinder after {event} execute function public.hinder()"
    )
}

fn a_part_that_keeps_failing_shows_it_and_goes_to_another_worker() {
    let server = TestServer::start();
    let parts = [
        ("dispatch", "insert on changes.log"),
        ("subscription:code", "update of cursor on changes.subscriptions"),
        ("job chore", "delete on jobs.jobs"),
    ];
    for_each_case(parts, |(part, event)| {
        let (database, application) = (prepare(server.database()), Application::default());
        let start = |options| {
            let pool = own_pool(&format!("{}?options={options}", database.url()), 6);
            application.start(Protobase::builder(pool).lease_duration(LEASE))
        };
        let failing = start("-ctest.fail%3Don");
        application.catches_up(&database);
        let fail = "if current_setting('test.fail') = 'on' then raise 'out of order'; end if";
        database.execute(&trigger(event, fail));
        application.write(&database);
        shows_problem(&failing, &database, &format!("{part}: out of order"));

        let _other = start("-ctest.fail%3Doff");
        let left = "select (select count(*) from changes.outbox) + (select count(*) from jobs.jobs) + count(*) \
                    from changes.subscriptions where cursor < (select max(last) from changes.log)";
        eventually("the other has done the work", || {
            std::thread::sleep(Duration::from_millis(100));
            database.value(left) == "0"
        });
        assert_eq!(database.column("select id from ledger order by id"), ["1", "2"]);
    });
}

fn a_stalled_kind_gives_back_its_jobs_except_the_running_and_the_locked() {
    let server = TestServer::start();
    let (database, gate, started) = (prepare(server.database()), Gate::default(), Seen::default());
    database.execute(&trigger("delete on jobs.jobs for each row", "raise 'out of order'"));
    database.execute("select jobs.enqueue('chore', to_json(n)) from generate_series(0, 1) n");
    let (held, noted) = (gate.clone(), started.clone());
    let options = protobase::JobOptions::new().concurrency(2);
    let app = Protobase::builder(database.pool()).job_with(options, move |Chore(n), _| {
        noted.push(n);
        if n == 0 {
            held.pass();
        }
        Ok(())
    });
    let worker = app.lease_duration(LEASE).build().unwrap().start().unwrap();
    eventually("it says so", || worker.health().to_string().contains("out of order"));

    // A claim whose answer was lost, and whose row a stopped backend holds.
    database.execute(
        "select jobs.enqueue('chore', '2'::json);
         update jobs.jobs set state = 'running', attempts = 1,
             lease = (select token from jobs.leases where purpose = 'worker')
         where payload::text = '2'",
    );
    let mut locker = database.connect();
    locker
        .batch_execute("begin; select from jobs.jobs where payload::text = '2' for update")
        .unwrap();
    let state =
        |n| database.value(&format!("select state from jobs.jobs where payload::text = '{n}'"));
    eventually("the finished job is given back", || state(1) == "waiting");
    assert_eq!(state(0), "running");
    locker.batch_execute("commit").unwrap();
    eventually("the job that was locked is given back", || state(2) == "waiting");

    database.execute("create or replace function public.hinder() returns trigger language plpgsql as 'begin return null; end'");
    gate.open();
    eventually("no job is left", || database.value("select count(*) from jobs.jobs") == "0");
    assert_eq!(started.all().iter().filter(|n| **n == 0).count(), 1);
}

fn sessions_that_set_a_role_are_still_seen_and_ended() {
    let server = TestServer::start();
    let (database, gate) = (prepare(server.database()), Gate::default());
    database.execute(
        "create role app; create role login1 login noinherit in role app; alter role login1 set role app;
         grant all on schema public, changes, jobs to app;
         grant all on all tables in schema public, changes, jobs to app;
         grant all on all sequences in schema public, changes, jobs to app;
         grant all on all functions in schema public, changes, jobs to app",
    );
    let (held, is_first) = (gate.clone(), AtomicBool::new(true));
    let retry = Retry::exponential(1000, Duration::from_millis(20), Duration::from_secs(1));
    let ledger = Subscription::<Event<items::Item>>::all("ledger").retry(retry);
    let ledger = ledger.timeout(Duration::from_secs(1)).run_in_transaction(move |_, conn, _| {
        conn.batch_execute("lock table ledger; insert into ledger (id) values (1)")?;
        if is_first.swap(false, SeqCst) {
            held.pass();
        }
        Ok(())
    });
    let pool = own_pool(&format!("{}?user=login1", database.url()), 6);
    let app = Protobase::builder(pool).lease_duration(LEASE).subscribe(ledger);
    let worker = app.build().unwrap().start().unwrap();
    database.execute("insert into items values (1)");
    let done = "select (select cursor from changes.subscriptions) = 1 and not exists (select from jobs.jobs)";
    eventually("the retry gets past the hung handler", || database.value(done) == "true");
    assert_eq!(database.column("select id from ledger"), ["1"]);
    gate.open();

    let mut scrub = database.connect();
    scrub.batch_execute("begin; select changes.fence()").unwrap();
    database.execute("insert into items values (2)");
    shows_problem(&worker, &database, "for a lock of PostgreSQL's process");
    scrub.batch_execute("commit").unwrap();
    becomes_ready(&worker);
}

fn what_is_only_slow_is_not_given_up_for_ever() {
    let server = TestServer::start();
    // A second more than any statement gets at first.
    let sleep = "perform pg_sleep(9)";
    for_each_case(["a lock", "a write", "a statement that must be heard"], |slow| {
        let (database, application) = (prepare(server.database()), Application::default());
        let start = || application.start(Protobase::builder(database.pool()).lease_duration(LEASE));
        if slow == "a statement that must be heard" {
            let begin = "update of obeyed_revision on changes.subscriptions for each row when (new.name = 'code')";
            database.execute(&trigger(begin, sleep));
            let _worker = start();
            return application.catches_up(&database);
        }
        let worker = start();
        application.catches_up(&database);
        if slow == "a write" {
            database.execute(&trigger("insert on changes.log", sleep));
            return application.catches_up(&database);
        }
        let mut scrub = database.connect();
        scrub.batch_execute("begin; select changes.fence()").unwrap();
        let token = || database.value("select token from jobs.leases where purpose = 'dispatch'");
        let before = token();
        application.write(&database);
        shows_problem(&worker, &database, "for a lock of PostgreSQL's process");
        scrub.batch_execute("select pg_sleep(5); commit").unwrap();
        application.catches_up(&database);
        assert_eq!((token(), application.delivered.count()), (before, 3));
        becomes_ready(&worker);
    });
}

/// Makes the thread panic that is next to send a statement with one of these texts.
#[derive(Clone, Default)]
struct Panics(Arc<std::sync::Mutex<Vec<&'static str>>>, Seen<&'static str>);

impl std::fmt::Debug for Panics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Panics")
    }
}

impl CustomizeConnection<PgConnection, r2d2::Error> for Panics {
    fn on_acquire(&self, conn: &mut PgConnection) -> Result<(), r2d2::Error> {
        let Self(texts, caused) = self.clone();
        conn.set_instrumentation(move |event: InstrumentationEvent<'_>| {
            let InstrumentationEvent::StartQuery { query, .. } = event else { return };
            let statement = query.to_string();
            let found = texts.lock().unwrap().extract_if(.., |it| statement.contains(*it)).next();
            if let Some(text) = found {
                caused.push(text);
                std::panic::resume_unwind(Box::new("a bug"));
            }
        });
        Ok(())
    }
}

fn a_thread_that_panics_is_started_again() {
    let server = TestServer::start();
    let (database, application) = (prepare(server.database()), Application::default());
    let panics = Panics::default();
    let pool = Pool::builder().connection_customizer(Box::new(panics.clone()));
    let pool = pool.build(ConnectionManager::new(database.url())).unwrap();
    let worker = application.start(Protobase::builder(pool).lease_duration(LEASE));
    application.catches_up(&database);

    let texts = [".due_priority(", ".append(", "binds: [\"code\"", ".settle(", ".reap("];
    panics.0.lock().unwrap().extend(texts);
    eventually("it says so", || worker.health().to_string().contains("panicked: a bug"));
    application.catches_up(&database);
    panics.1.wait_for(texts.len());
    application.catches_up(&database);
    becomes_ready(&worker);
}

#[derive(Resource)]
#[diesel(table_name = items::items)]
#[events(created("judged", match = hangs_until_mended))]
#[allow(dead_code, reason = "events carry its record, not the model")]
struct Judged {
    id: i32,
}

static IS_MENDED: AtomicBool = AtomicBool::new(false);
static HUNG: LazyLock<Gate> = LazyLock::new(Gate::default);

fn hangs_until_mended(change: &Change<Judged>) -> bool {
    if !IS_MENDED.load(SeqCst) {
        HUNG.pass();
    }
    change.record().id == 1
}

fn a_thread_that_hangs_in_a_condition_is_replaced() {
    let (database, seen) = (TestDatabase::new(), Seen::default());
    database.execute(items::CREATE_SQL);
    database.install::<Judged>();
    let noted = seen.clone();
    let subscription = Subscription::on("s", Judged::JUDGED).run(move |event, _| {
        noted.push(event.record().id);
        Ok(())
    });
    let app = Protobase::builder(database.pool()).lease_duration(LEASE).subscribe(subscription);
    let worker = app.build().unwrap().start().unwrap();
    database.execute("insert into items values (1)");
    shows_problem(&worker, &database, "subscription:s: it has stopped working");
    IS_MENDED.store(true, SeqCst);
    assert_eq!(seen.wait_for(1), [1]);
    becomes_ready(&worker);
    HUNG.open();
}

#[test]
fn handlers_that_hang_past_all_replacement_show_in_the_health() {
    let (database, gate) = (items::database(), Gate::default());
    let held = gate.clone();
    let options = protobase::JobOptions::new().concurrency(100).timeout(Duration::from_millis(50));
    let app = Protobase::builder(database.pool()).job_with(options, move |Chore(_), _| {
        held.pass();
        Ok(())
    });
    database.execute("select jobs.enqueue('chore', '0'::json) from generate_series(1, 400)");
    let worker = app.build().unwrap().start().unwrap();
    eventually("it says so", || worker.health().to_string().contains("handlers hang"));
    gate.open();
    becomes_ready(&worker);
}

#[test]
fn it_works_on_a_server_that_refuses_md5() {
    let server = TestServer::start();
    let (database, application) = (prepare(server.database()), Application::default());
    database.execute("alter function pg_catalog.md5(text) rename to refused");
    let _worker = application.start(Protobase::builder(database.pool()));
    application.catches_up(&database);
}
