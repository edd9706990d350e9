use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use diesel::connection::SimpleConnection;
use protobase::operate::Step;
use protobase::prelude::*;
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Account, Bank, Card};

fn bank_of(accounts: u32) -> Bank {
    Bank::adopting(&format!(
        "insert into accounts (id, balance, pin) select n, 5000, 'secret-pin' from generate_series(1, {accounts}) n"
    ))
}

#[test]
fn sends_snapshots_to_one_subscription_and_fires_no_declared_event() {
    let bank = bank_of(3);
    let (search, other) = (Recorder::new(), Recorder::new());
    let builder = bank.builder().subscribe(search.subscription("search", "accounts.*"));
    let worker = TestWorker::start(builder.subscribe(other.subscription("other", "*")));

    assert_eq!(bank.operator().backfill("accounts", "search").unwrap().run().unwrap().rows, 3);
    worker.run_until_idle();
    search.assert_events(&["accounts.snapshot"; 3]);
    other.assert_events(&[]);
    assert!(worker.app().history::<Account>().load().unwrap().entries.is_empty());
    assert_eq!(bank.tables_holding("secret-pin"), [""; 0]);
}

#[test]
fn seeds_history_by_a_composite_key_and_resumes() {
    let bank = Bank::adopting(
        "insert into cards select md5((n % 7)::text)::uuid, 'é''' || n, '' from generate_series(1, 1000) n",
    );
    let mut first = bank.operator().seed_history("cards").unwrap();
    while first.step().unwrap() != Step::Sent {}
    let sent = first.progress().rows;
    assert!((1..1000).contains(&sent));
    drop(first);
    assert_eq!(bank.operator().status().unwrap().backfills[0].rows, sent);

    let recorder = Recorder::new();
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    let second = bank.operator().seed_history("cards").unwrap();
    assert_eq!(second.progress().rows, sent);
    assert_eq!(second.run().unwrap().rows, 1000);
    worker.run_until_idle();

    let entries = worker.app().history::<Card>().limit(2000).load().unwrap().entries;
    assert_eq!(entries.len(), 1000);
    assert!(entries.iter().all(|entry| entry.operation == Operation::Snapshot));
    assert_eq!(bank.value("select count(distinct key) from changes.history"), "1000");
    assert!(bank.operator().status().unwrap().backfills.is_empty());
    recorder.assert_events(&[]);
}

#[test]
fn does_not_flood_the_outbox_when_no_worker_runs() {
    let bank = bank_of(20_000);
    for _resumed in 0..3 {
        let mut backfill = bank.operator().seed_history("accounts").unwrap();
        while backfill.step().unwrap() != Step::WaitingForWorkers {
            assert!(backfill.progress().rows < 20_000);
        }
    }
    assert_eq!(bank.value("select count(distinct transaction) from changes.outbox"), "4");
    let restarted = bank.operator().seed_history("accounts").unwrap().restart().unwrap();
    assert_eq!(restarted.progress().rows, 0);
}

#[test]
fn gives_way_to_a_writer_that_locks_in_the_other_order() {
    let bank = bank_of(10);
    let worker = bank.worker();
    let mut writer = bank.connect();
    writer.batch_execute("begin; update accounts set balance = 1 where id = 9").unwrap();
    let mut backfill = bank.operator().seed_history("accounts").unwrap();
    assert_eq!(backfill.step().unwrap(), Step::WaitingForWriters);

    let running = std::thread::spawn(|| backfill.run().unwrap());
    writer.batch_execute("update accounts set balance = 1 where id = 1; commit").unwrap();
    assert_eq!(running.join().unwrap().rows, 10);
    worker.run_until_idle();
    for id in [1, 9] {
        let newest = &worker.app().history::<Account>().record(&id).load().unwrap().entries[0];
        assert_eq!(newest.record().balance, 1);
    }
}

#[test]
fn a_copy_built_under_live_writes_equals_the_table() {
    let bank = bank_of(3_000);
    let recorder = Recorder::new();
    let worker =
        TestWorker::start(bank.builder().subscribe(recorder.subscription("copy", "accounts.*")));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut conn, mut random) = (bank.connect(), fastrand::Rng::with_seed(6));
            while !done.load(Ordering::Relaxed) {
                let [a, b, c, d] = [(); 4].map(|()| random.u32(1..=3_000));
                conn.batch_execute(&format!(
                    "update accounts set balance = balance + 1 where id = {a};
                     update accounts set balance = balance + 1 where id = {b};
                     delete from accounts where id = {c};
                     insert into accounts (id) values ({d}) on conflict do nothing"
                ))
                .unwrap();
            }
        });
        let result = bank.operator().backfill("accounts", "copy").unwrap().run();
        done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
    worker.run_until_idle();

    let mut copy = BTreeMap::new();
    for change in recorder.events_of::<Account>() {
        match &change.after {
            Some(account) => copy.insert(account.id, account.balance),
            None => copy.remove(&change.record().id),
        };
    }
    let copy: Vec<_> = copy.iter().map(|(id, balance)| format!("{id} {balance}")).collect();
    assert_eq!(copy, bank.column("select id || ' ' || balance from accounts order by id"));
}

#[test]
fn refuses_a_subscription_that_would_get_nothing() {
    let bank = bank_of(1);
    let _worker = TestWorker::start(
        bank.builder().subscribe(Recorder::new().subscription("cards", "accounts.rich")),
    );
    let error = bank.operator().backfill("accounts", "cards").unwrap_err().to_string();
    assert!(error.contains("`accounts.*`"), "{error}");
}
