//! Backlogs, transactions and rows that do not fit in one batch.

use diesel::connection::SimpleConnection;

use super::*;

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
fn one_record_that_overfills_a_batch_is_one_change() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "insert into items values (1, repeat('x', 50000));
         do $$ begin for i in 1..100 loop update items set n = i; end loop; end $$",
    );
    settle(&start(&database, all("s").run(note(&seen))));
    assert_eq!(seen.all(), [(1, 100)]);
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
fn rows_of_20_mb_go_one_to_a_segment() {
    let (database, seen) = (items::database(), Seen::default());
    database
        .execute("insert into items select generate_series(1, 2), repeat('x', 20 * 1024 * 1024)");
    let noted = seen.clone();
    let subscription = Subscription::on("s", Item::CREATED).run(move |event, _| {
        noted.push(event.record().shop.len());
        Ok(())
    });
    settle(&start(&database, subscription));
    assert_eq!(seen.all(), [20 << 20; 2]);
    assert_eq!(database.column("select last - first from changes.log"), ["0", "0"]);
}

#[test]
fn a_poll_skips_the_dispatched_rows_that_an_old_snapshot_keeps() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "create function pages_read(drained pg_snapshot) returns bigint
         language plpgsql set enable_seqscan = off as $$
         declare
             plan json;
         begin
             execute format('explain (analyze, buffers, format json) select * from changes.undrained(%L)', drained)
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

    let pages = |drained: &str| -> u64 {
        database.value(&format!("select pages_read({drained})")).parse().unwrap()
    };
    let (poll, everything) = (pages("pg_current_snapshot()"), pages("'1:1:'"));
    assert!(everything > 500 && poll < 100, "a poll read {poll} pages of {everything}");
    database.execute("update items set n = 1 where id = 7");
    settle(&worker);
    assert_eq!(seen.all(), [(7, 1)]);
}
