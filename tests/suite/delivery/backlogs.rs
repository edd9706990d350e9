//! Backlogs and transactions that do not fit in one batch.

use std::process::Stdio;

use diesel::connection::SimpleConnection;
use protobase::testing::TestServer;

use super::*;

/// Runs the statement for `i` from 0, each time in a transaction of its own.
fn repeat(database: &TestDatabase, times: i32, statement: &str) {
    database.execute(&format!(
        "do $$ begin for i in 0..{times} - 1 loop
             set local synchronous_commit = off; {statement}; commit;
         end loop; end $$"
    ));
}

/// Limits every connection that is made from now on. Only a superuser can.
pub fn limit(database: &TestDatabase, time: &str, temporary_files: &str) {
    let set = |setting: &str| format!("alter database \"{}\" set {setting};", database.name());
    let mut settings = set(&format!("statement_timeout = '{time}'"));
    if database.value("select current_setting('server_version_num')::int >= 170000") == "true" {
        settings += &set(&format!("transaction_timeout = '{time}'"));
    }
    database.execute(&(settings + &set(&format!("temp_file_limit = '{temporary_files}'"))));
}

pub fn items_on(server: &TestServer) -> TestDatabase {
    let database = server.database();
    database.execute(items::CREATE_SQL);
    database.install::<Item>();
    database
}

#[test]
fn a_transaction_of_many_batches_still_gives_one_change_per_record() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "begin; insert into items select generate_series(1, 12000);
         update items set n = 1; delete from items where id > 10000; update items set n = 2; commit;
         update items set n = 3 where id % 1000 = 0",
    );
    settle(&start(&database, all("s").run(note(&seen))));
    let expected = (1..=10_000).map(|id| (id, if id % 1000 == 0 { vec![2, 3] } else { vec![2] }));
    assert!(by_record(&seen) == expected.collect());
    assert_eq!(database.value("select count(*) from changes.history"), "10010");
}

#[test]
fn a_backlog_goes_by_commit_order_and_not_by_transaction_id() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 1, 0);
    let mut first_to_start = database.connect();
    first_to_start.batch_execute("begin; insert into items values (2)").unwrap();
    database.execute("insert into items select generate_series(3, 20000)");
    database.execute("update items set n = 1 where id = 1");
    first_to_start.batch_execute("update items set n = 2 where id = 1; commit").unwrap();
    settle(&start(&database, all("s").run(note(&seen))));
    assert_eq!((seen.count(), &by_record(&seen)[&1][..]), (20_002, &[0, 1, 2][..]));
}

#[test]
fn a_backlog_of_more_transactions_than_are_sorted_at_once_keeps_each_records_order() {
    let server = TestServer::start();
    let (database, seen) = (items_on(&server), Seen::default());
    count_up(&database, 200, 0);
    let mut first_to_start = database.connect();
    first_to_start.batch_execute("begin; insert into items values (0)").unwrap();
    repeat(&database, 20_000, "update items set n = n + 1 where id = i % 200 + 1");
    first_to_start.batch_execute("update items set n = n + 1 where id > 0; commit").unwrap();
    database.execute("update items set n = n + 1 where id > 0");
    let mut open = database.connect();
    open.batch_execute("begin; update items set n = n + 1 where id > 0").unwrap();
    database.execute("update items set n = 1 where id = 0");
    limit(&database, "0", "0");

    let worker = start(&database, all("s").run(note(&seen)));
    seen.wait_for(1);
    open.batch_execute("commit").unwrap();
    settle(&worker);
    let mut expected = counted_up(200, 103);
    expected.insert(0, vec![0, 1]);
    assert!(by_record(&seen) == expected);
}

#[test]
fn a_backlog_too_large_to_sort_within_the_servers_limits_starts() {
    let server = TestServer::start();
    let (database, seen) = (items_on(&server), Seen::default());
    database.execute("insert into items values (1)");
    // Straight into the outbox, which takes a fraction of the time.
    repeat(
        &database,
        20_000,
        "insert into changes.outbox (resource, op, key, database_role)
         select 'items', 'INSERT', '[2]', 'postgres' from generate_series(1, 50)",
    );
    limit(&database, "1s", "20MB");
    let _worker = start(&database, all("s").run(note(&seen)));
    assert_eq!(seen.wait_for(1), [(1, 0)]);
}

#[test]
fn a_batch_that_cannot_be_stored_within_the_servers_time_limits_still_passes() {
    let server = TestServer::start();
    let (database, seen) = (items_on(&server), Seen::default());
    database.execute(
        "create function dawdle() returns trigger language plpgsql as
             'begin perform pg_sleep(1.2); return null; end';
         create trigger dawdle after insert on changes.history execute function dawdle();
         insert into items values (1)",
    );
    limit(&database, "1s", "0");
    let _worker = start(&database, all("s").run(note(&seen)));
    assert_eq!(seen.wait_for(1), [(1, 0)]);
}

#[test]
fn a_backlog_that_was_restored_from_another_server_comes_before_what_is_written_since() {
    let (source, target) = (TestServer::start(), TestServer::start());
    let original = items_on(&source);
    repeat(&original, 2000, "perform pg_current_xact_id()");
    count_up(&original, 200, 0);
    repeat(&original, 16_000, "update items set n = n + 1 where id = i % 200 + 1");
    let (database, seen) = (target.database(), Seen::default());
    let mut dump =
        source.program("pg_dump").arg(original.url()).stdout(Stdio::piped()).spawn().unwrap();
    let mut restore = target.program("psql");
    restore.args(["-v", "ON_ERROR_STOP=1", database.url()]).stdin(dump.stdout.take().unwrap());
    assert!(restore.output().unwrap().status.success() && dump.wait().unwrap().success());
    // The first of these get lower transaction ids than the restored ones, and the rest the same.
    repeat(&database, 3000, "update items set n = n + 1 where id = i % 200 + 1");
    repeat(&database, 16_000, "perform pg_current_xact_id()");

    settle(&start(&database, all("s").run(note(&seen))));
    assert!(by_record(&seen) == counted_up(200, 95));
}

#[test]
fn a_poll_skips_open_transactions_and_the_dispatched_rows_that_an_old_snapshot_keeps() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "create function pages_read(drained pg_snapshot) returns bigint
         language plpgsql set enable_seqscan = off as $$
         declare
             plan json;
         begin
             execute format('explain (analyze, buffers, format json) select * from changes.undrained(%L, %L)',
                 drained, pg_current_snapshot())
             into plan;
             return (plan #>> '{0,Plan,Shared Hit Blocks}')::bigint + (plan #>> '{0,Plan,Shared Read Blocks}')::bigint;
         end $$",
    );
    database.execute(
        "set local changes.capture = quiet; insert into items select generate_series(1, 50000)",
    );
    let mut old = database.connect();
    old.batch_execute("begin isolation level repeatable read; select from items limit 1").unwrap();
    let worker = start(&database, all("s").run(note(&seen)));
    settle(&worker);

    let mut open = database.connect();
    open.batch_execute("begin; insert into items select generate_series(50001, 70000)").unwrap();
    let pages = |drained: &str| -> u64 {
        database.value(&format!("select pages_read({drained})")).parse().unwrap()
    };
    let (poll, everything) = (pages("pg_current_snapshot()"), pages("'1:1:'"));
    assert!(everything > 500 && poll < 100, "a poll read {poll} pages of {everything}");
    database.execute("update items set n = 1 where id = 7");
    settle(&worker);
    assert_eq!(seen.all(), [(7, 1)]);
}
