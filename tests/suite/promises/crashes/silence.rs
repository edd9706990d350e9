//! Connections that stop answering, and never close.

use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::r2d2::ConnectionManager;
use protobase::testing::TestServer;
use protobase::{Pool, Protobase};
use protobase_tests::waiting::eventually;

use super::application::{
    Application, LEASE, becomes_ready, for_each_case, own_pool, side_by_side,
};
use super::fleet::{prepare, signal};
use super::proxy::{Loss, Proxy};

#[test]
fn a_worker_gets_past_them() {
    side_by_side![
        the_only_worker_gets_past_one_at_any_moment,
        it_goes_on_within_thirty_seconds_when_all_fall_silent_at_once,
        it_gets_past_a_backend_that_is_stopped_inside_a_statement,
    ];
}

fn the_only_worker_gets_past_one_at_any_moment() {
    let server = TestServer::start();
    let moments = [
        ("the pool's ping", "SELECT 1", Loss::Answer),
        ("the poll", ".due_priority(", Loss::Request),
        ("a heartbeat", "leases\n    set expires_at", Loss::Commit),
        ("dispatch, holding its locks", ".append(", Loss::Commit),
        ("dispatch, committed", ".append(", Loss::Answer),
        ("an acknowledgement", ".acknowledge(", Loss::Commit),
        ("a claim", ".claim(", Loss::Answer),
        ("a job's outcome", ".settle(", Loss::Commit),
        ("a chore", ".reap(", Loss::Request),
        ("a handler's statement", "insert into ledger", Loss::Answer),
        ("a handler's commit", "COMMIT", Loss::Answer),
    ];
    for_each_case(moments, |(_, text, loss)| {
        let (database, application) = (prepare(server.database()), Application::default());
        let proxy = Proxy::to(server.socket_directory());
        let pool = own_pool(&proxy.url(database.name()), 6);
        let worker = application.start(Protobase::builder(pool).lease_duration(LEASE));
        application.catches_up(&database);
        proxy.silence_at(text, loss);
        eventually("a connection is silent", || {
            application.write(&database);
            std::thread::sleep(Duration::from_millis(300));
            proxy.has_silenced()
        });
        application.catches_up(&database);
        eventually("no job is left", || database.value("select count(*) from jobs.jobs") == "0");
        becomes_ready(&worker);
        proxy.resume();
        application.catches_up(&database);
    });
}

fn it_goes_on_within_thirty_seconds_when_all_fall_silent_at_once() {
    let server = TestServer::start();
    for_each_case(["the application's pool", "the library's pool"], |kind| {
        let (database, application) = (prepare(server.database()), Application::default());
        let proxy = Proxy::to(server.socket_directory());
        let url = proxy.url(database.name());
        let worker = application.start(match kind {
            "the library's pool" => Protobase::connect(&url).unwrap(),
            _ => Protobase::builder(Pool::new(ConnectionManager::new(url)).unwrap()),
        });
        application.catches_up(&database);
        proxy.silence(|| true);
        let silent_at = Instant::now();
        eventually("it is not ready", || worker.health().to_string().contains("not answered"));
        application.catches_up(&database);
        assert!(silent_at.elapsed() < Duration::from_secs(30), "{:?}", silent_at.elapsed());
        becomes_ready(&worker);
    });
}

/// A backend of the test's own server, which goes on when this is dropped.
struct Stopped(u32);

impl Drop for Stopped {
    fn drop(&mut self) {
        signal(self.0, "CONT");
    }
}

fn it_gets_past_a_backend_that_is_stopped_inside_a_statement() {
    let server = TestServer::start();
    // The statement is stopped while it waits for this table. Dispatch has locked its lease by then.
    let statements = [
        (".due_priority(", "jobs.schedules in access exclusive mode"),
        (".append(", "changes.protobase_changes in exclusive mode"),
    ];
    // Dropping a database waits for every backend of the server, so these are dropped last.
    let databases = statements.map(|_| prepare(server.database()));
    for_each_case(statements.into_iter().zip(&databases), |((statement, table), database)| {
        let application = Application::default();
        let worker = application.start(Protobase::builder(database.pool()).lease_duration(LEASE));
        application.catches_up(database);

        let mut locker = database.connect();
        locker.batch_execute(&format!("begin; lock table {table}")).unwrap();
        application.write(database);
        let waiting = format!(
            "select pid from pg_stat_activity where datname = current_database() \
             and wait_event_type = 'Lock' and strpos(query, '{statement}') > 0"
        );
        eventually("the statement waits", || !database.column(&waiting).is_empty());
        let stopped = Stopped(database.value(&waiting).parse().unwrap());
        signal(stopped.0, "STOP");
        locker.batch_execute("commit").unwrap();

        eventually("it is not ready", || !worker.health().is_ready());
        application.catches_up(database);
        becomes_ready(&worker);
        drop(stopped);
        application.catches_up(database);
    });
}
