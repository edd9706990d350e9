use diesel::connection::SimpleConnection;
use jiff::Timestamp;
use protobase::history::AsOf::{self, Absent, Present, Unknown};
use protobase::testing::TestWorker;
use protobase_tests::accounts::{Account, Bank};

fn balance(worker: &TestWorker, id: i32, time: Timestamp) -> AsOf<i64> {
    worker.run_until_idle();
    match worker.app().history::<Account>().as_of(&id, time).unwrap() {
        Present(account) => Present(account.balance),
        Absent => Absent,
        Unknown => Unknown,
    }
}

#[test]
fn follows_a_record_from_before_its_creation_to_after_its_deletion() {
    let bank = Bank::open();
    let worker = bank.worker();
    let mut times = vec![bank.now()];
    for write in [
        "insert into accounts (id, balance) values (1, 10)",
        "update accounts set balance = 20",
        "update accounts set closed = true",
        "delete from accounts",
        "insert into accounts (id, balance) values (1, 30)",
    ] {
        bank.execute(write);
        times.push(bank.now());
    }
    let seen: Vec<_> = times.iter().map(|time| balance(&worker, 1, *time)).collect();
    assert_eq!(seen, [Absent, Present(10), Present(20), Present(20), Absent, Present(30)]);

    let update = &worker.app().history::<Account>().load().unwrap().entries[3];
    assert_eq!(balance(&worker, 1, update.written_at), Present(20));
    let just_before = update.written_at - jiff::SignedDuration::from_nanos(1);
    assert_eq!(balance(&worker, 1, just_before), Present(10));
}

#[test]
fn holds_when_the_transaction_that_started_first_commits_last() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute("insert into accounts (id) values (1)");
    let mut slow = bank.connect();
    slow.batch_execute(
        "begin isolation level read committed; insert into accounts (id) values (2)",
    )
    .unwrap();
    bank.execute("update accounts set balance = 1 where id = 1");
    let between = bank.now();
    slow.batch_execute("update accounts set balance = 2 where id = 1; commit").unwrap();

    assert_eq!(balance(&worker, 1, between), Present(1));
    assert_eq!(balance(&worker, 1, bank.now()), Present(2));
    let entries = worker.app().history::<Account>().record(&1).load().unwrap().entries;
    assert_eq!(entries.iter().map(|e| e.record().balance).collect::<Vec<_>>(), [2, 1, 0]);
    assert!(entries[0].timestamp < entries[1].timestamp);
}

#[test]
fn does_not_guess_beyond_what_history_covers() {
    let bank =
        Bank::adopting("insert into accounts (id, balance) values (1, 10), (2, 20), (3, 30)");
    let worker = bank.worker();
    let uncovered = bank.now();
    bank.execute("update accounts set balance = 11 where id = 1");
    let covered = bank.now();
    bank.execute("update accounts set balance = 21 where id = 2");

    assert_eq!(balance(&worker, 2, uncovered), Unknown);
    assert_eq!(balance(&worker, 2, covered), Present(20));
    assert_eq!(balance(&worker, 3, covered), Unknown);
    bank.operator().seed_history("accounts").unwrap().run().unwrap();
    assert_eq!(balance(&worker, 3, covered), Present(30));
}
