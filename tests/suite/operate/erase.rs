use protobase::operate::{Erasure, JobState, Position};
use protobase::prelude::*;
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Account, Bank, refusing};

const EVERYWHERE: [&str; 4] = ["changes.history", "changes.log", "changes.outbox", "jobs.jobs"];

/// Accounts 1 and 11, each with changes in every place where changes are stored.
fn bank_with_traces() -> Bank {
    let bank = Bank::open();
    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    bank.execute_as("ann", "insert into accounts (id, owner) values (11, 'Other [1]')");
    worker.run_until_idle();
    bank.execute_as("u_private", "insert into accounts (id, owner) values (1, 'Ms Private')");
    bank.execute_as("u_private", "update accounts set balance = 1");
    worker.run_until_idle();
    drop(worker);
    bank.execute_as("u_private", "update accounts set balance = 2");
    for text in ["Ms Private", "u_private"] {
        let holding = bank.tables_holding(text);
        assert!(EVERYWHERE.iter().all(|table| holding.contains(&table.to_string())), "{holding:?}");
    }
    bank
}

#[test]
fn a_record_is_gone_from_everything_and_its_neighbour_is_not() {
    let bank = bank_with_traces();
    let erased = bank.operator().erase(&Erasure::of::<Account>(&1)).unwrap();
    assert_eq!((erased.outbox, erased.history, erased.log, erased.jobs), (1, 2, 2, 2));
    assert_eq!(bank.tables_holding("Ms Private"), [""; 0]);
    assert_eq!(bank.tables_holding("Other [1]"), EVERYWHERE);
    let again = bank.operator().erase(&Erasure::record("accounts", &["1"])).unwrap();
    assert_eq!((again.outbox, again.history, again.log, again.jobs), (0, 0, 0, 0));

    let recorder = Recorder::new();
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    worker.run_until_idle();
    recorder.clear();
    bank.operator().replay("all", Position::Start).unwrap();
    worker.run_until_idle();
    let ids: Vec<_> =
        recorder.events_of::<Account>().iter().map(|change| change.record().id).collect();
    assert_eq!(ids, [11; 3]);
}

#[test]
fn an_actor_is_gone_and_the_changes_stay() {
    let bank = bank_with_traces();
    let erased = bank.operator().erase(&Erasure::actor("u_private")).unwrap();
    assert_eq!((erased.outbox, erased.history, erased.log, erased.jobs), (2, 3, 3, 3));
    assert_eq!(bank.tables_holding("u_private"), [""; 0]);

    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| false)));
    bank.operator().jobs().retry().unwrap();
    worker.run_until_idle();
    assert_eq!(bank.operator().jobs().state(JobState::Dead).count().unwrap(), 0);
    let entries = worker.app().history::<Account>().record(&11).load().unwrap().entries;
    let actors: Vec<_> = entries.iter().map(|entry| entry.actor.clone().unwrap()).collect();
    let erased = Actor::with_id("[erased]");
    assert_eq!(actors, [erased.clone(), erased, Actor::new("ann", ["teller"])]);
}

#[test]
fn subscribers_hear_of_a_deletion_that_is_erased_at_once() {
    let bank = Bank::adopting("insert into accounts (id, owner) values (1, 'Ms Private')");
    let (recorder, operator) = (Recorder::new(), bank.operator());
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("search", "*")));
    worker.run_until_idle();
    bank.execute("delete from accounts");
    operator.erase(&Erasure::of::<Account>(&1)).unwrap();

    worker.run_until_idle();
    recorder.assert_events(&["accounts.deleted"]);
    assert_eq!(bank.tables_holding("Ms Private"), [""; 0]);
}

#[test]
fn an_erasure_that_a_migration_overtakes_erases_nothing_under_the_old_key() {
    use diesel::connection::SimpleConnection;
    let bank = bank_with_traces();
    let mut migration = bank.connect();
    migration
        .batch_execute(
            "begin; select changes.fence();
             update changes.resources set descriptor = jsonb_set(descriptor, '{key}', '[\"owner\"]')",
        )
        .unwrap();
    std::thread::scope(|scope| {
        let erasing = scope.spawn(|| bank.operator().erase(&Erasure::of::<Account>(&1)));
        let waiting = "select count(*) from pg_stat_activity \
                       where datname = current_database() and wait_event_type = 'Lock'";
        protobase_tests::waiting::eventually("it waits", || bank.value(waiting) == "1");
        migration.batch_execute("commit").unwrap();
        assert!(erasing.join().unwrap().unwrap_err().to_string().contains("erase again"));
    });
    assert!(bank.tables_holding("Ms Private").len() >= EVERYWHERE.len());
}
