use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use diesel::connection::SimpleConnection;
use protobase::prelude::*;
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Account, Bank};
use protobase_tests::waiting::Seen;

const HOUR: Duration = Duration::from_secs(3600);

#[derive(serde::Serialize, serde::Deserialize)]
struct Bonus;

impl Job for Bonus {
    const KIND: &'static str = "bonus";
}

#[test]
fn idle_means_that_what_handlers_cause_is_done_too() {
    let bank = Bank::open();
    let recorder = Recorder::new();
    let welcome = Subscription::on("welcome", Account::CREATED).run(|_, context| {
        context.enqueue(&mut context.db()?, Bonus)?;
        Ok(())
    });
    let builder = bank.builder().subscribe(welcome).subscribe(recorder.subscription("all", "*"));
    let worker = TestWorker::start(builder.job(|Bonus, context| {
        Ok(context.db()?.batch_execute("update accounts set balance = 5000")?)
    }));
    worker.db().batch_execute("insert into accounts (id) values (1)").unwrap();
    worker.run_until_idle();

    recorder.assert_events(&["accounts.created", "accounts.updated", "accounts.rich"]);
    assert_eq!(recorder.assert_once(Account::RICH).record().balance, 5000);
    recorder.assert_never(Account::DELETED);
    let wrong: [&dyn Fn(); 3] = [
        &|| recorder.assert_events(&["accounts.created"]),
        &|| recorder.assert_never(Account::RICH),
        &|| drop(recorder.assert_once(Account::DELETED)),
    ];
    for assertion in wrong {
        let message = catch_unwind(AssertUnwindSafe(assertion)).unwrap_err().downcast::<String>();
        assert!(message.unwrap().contains(r#"accounts.rich {"id":1}"#));
    }
}

#[test]
fn the_clock_brings_retries() {
    let bank = Bank::open();
    let attempts = Seen::default();
    let seen = attempts.clone();
    let failing = Subscription::on("mail", Account::CREATED).retry(Retry::after([10 * HOUR; 2]));
    let worker = TestWorker::start(bank.builder().subscribe(failing.run(move |_, context| {
        seen.push(context.attempt());
        Err("down".into())
    })));
    bank.execute("insert into accounts (id) values (1)");
    for (hours, expected) in [(1, &[1][..]), (20, &[2]), (1, &[]), (20, &[3]), (100, &[])] {
        worker.advance(hours * HOUR);
        assert_eq!(attempts.take(), expected);
    }
}

#[test]
fn the_clock_brings_delayed_jobs_and_schedules() {
    let bank = Bank::open();
    let runs = Seen::default();
    let seen = runs.clone();
    let builder = bank.builder().job(move |Bonus, _| {
        seen.push(());
        Ok(())
    });
    let worker =
        TestWorker::start(builder.schedule(Schedule::once("launch", bank.now() + 5 * HOUR), Bonus));
    worker.app().enqueue(&mut worker.db(), NewJob::new(Bonus).run_in(2 * HOUR)).unwrap();
    for (hours, expected) in [(1, 0), (2, 1), (1, 1), (2, 2), (100, 2)] {
        worker.advance(hours * HOUR);
        assert_eq!(runs.count(), expected);
    }

    worker.app().enqueue(&mut worker.db(), NewJob::new(Bonus).run_in(2 * HOUR)).unwrap();
    for (hours, expected) in [(1, 2), (2, 3)] {
        worker.advance(hours * HOUR);
        assert_eq!(runs.count(), expected);
    }
}
