use std::time::Duration;

use diesel::connection::SimpleConnection;
use protobase::operate::Position;
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Account, Bank, refusing};

fn recording(bank: &Bank) -> (TestWorker, impl Fn(&TestWorker) -> Vec<i32>) {
    let recorder = Recorder::new();
    let worker = TestWorker::start(
        bank.builder().subscribe(recorder.subscription("erp", "accounts.created")),
    );
    let newly_delivered = move |worker: &TestWorker| {
        worker.run_until_idle();
        let mut ids: Vec<_> =
            recorder.events_of::<Account>().iter().map(|c| c.record().id).collect();
        recorder.clear();
        ids.sort_unstable();
        ids
    };
    (worker, newly_delivered)
}

#[test]
fn a_pause_keeps_the_backlog() {
    let bank = Bank::open();
    let (worker, delivered) = recording(&bank);
    let (operator, mut db) = (bank.operator(), worker.db());
    worker.run_until_idle();
    operator.pause("erp").unwrap();
    // A write through `db` is dispatched at once, before the worker would have polled.
    db.batch_execute("insert into accounts (id) values (1)").unwrap();
    assert_eq!(delivered(&worker), [0; 0]);
    bank.operator().resume("erp").unwrap();
    assert_eq!(delivered(&worker), [1]);
}

#[test]
fn retries_wait_while_paused() {
    let bank = Bank::open();
    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    bank.execute("insert into accounts (id) values (1)");
    worker.run_until_idle();
    let (operator, state) = (bank.operator(), || bank.value("select state from jobs.jobs"));
    operator.pause("mail").unwrap();
    operator.jobs().retry().unwrap();
    worker.advance(Duration::from_secs(3600));
    assert_eq!(state(), "waiting");
    operator.resume("mail").unwrap();
    worker.run_until_idle();
    assert_eq!(state(), "dead");
}

#[test]
fn replays_from_a_time_or_a_sequence_and_never_skips() {
    let bank = Bank::open();
    drop(recording(&bank));
    // All three are dispatched together, after the time that is asked for.
    bank.execute("insert into accounts (id) values (1)");
    let time = bank.now();
    bank.execute("insert into accounts (id) values (2)");
    bank.execute("insert into accounts (id) values (3)");
    let (worker, delivered) = recording(&bank);
    assert_eq!(delivered(&worker), [1, 2, 3]);

    let operator = bank.operator();
    for (from, expected) in [
        (Position::Time(time), &[2, 3][..]),
        (Position::Sequence(3), &[3]),
        (Position::Start, &[1, 2, 3]),
        (Position::Time(bank.now()), &[]),
    ] {
        assert_eq!(operator.replay("erp", from).unwrap(), expected.len() as u64);
        assert_eq!(delivered(&worker), expected);
    }

    operator.pause("erp").unwrap();
    bank.execute("insert into accounts (id) values (4)");
    worker.run_until_idle();
    assert_eq!(operator.replay("erp", Position::End).unwrap(), 0);
    operator.resume("erp").unwrap();
    assert_eq!(delivered(&worker), [4]);

    bank.execute("delete from changes.log where last < 4");
    for from in [Position::Sequence(3), Position::Time(time)] {
        let error = operator.replay("erp", from).unwrap_err().to_string();
        assert!(error.contains("its oldest change is 4"), "{error}");
    }
}

#[test]
fn only_a_subscription_that_nobody_serves_can_be_forgotten() {
    let bank = Bank::open();
    let (operator, hour) = (bank.operator(), Duration::from_secs(3600));
    let old = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    bank.execute("insert into accounts (id) values (1)");
    old.run_until_idle();
    assert!(operator.forget("mail").unwrap_err().to_string().contains("still serves"));
    drop(old);

    let _new = bank.worker();
    assert!(operator.status().unwrap().problems(hour)[0].message.contains("forget mail"));
    assert_eq!(operator.forget("mail").unwrap(), 1);
    assert!(operator.status().unwrap().problems(hour).is_empty());
}
