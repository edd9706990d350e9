//! What subscribers hear of an erasure, and what a delivery that outlasts one can store.

use std::collections::BTreeSet;

use protobase::operate::{Erasure, JobState};
use protobase::prelude::*;
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Account, Bank, refusing};
use protobase_tests::waiting::{Gate, Seen, eventually};
use serde_json::json;

const OPENING: &str = "insert into accounts (id, owner) values (4711, 'Ms Private')";

fn erase(bank: &Bank) -> u64 {
    bank.operator().erase(&Erasure::of::<Account>(&4711)).unwrap().notices
}

#[test]
fn whoever_missed_the_deletion_hears_of_the_erasure_wherever_it_waited() {
    let bank = Bank::adopting(OPENING);
    let [paused, filtered, south, heard, failed] = [(); 5].map(|()| Recorder::new());
    let builder = || {
        (bank.builder())
            .subscribe(paused.subscription("paused", "*"))
            .subscribe(
                filtered
                    .subscription("filtered", "accounts.rich")
                    .filter(filter!(Account, "balance < 0")),
            )
            .subscribe(south.subscription("south", "accounts.*").tenant("south"))
            .subscribe(heard.subscription("heard", "*"))
    };
    let worker = TestWorker::start(builder().subscribe(refusing("failed", |_| true)));
    let held = ["paused", "filtered", "south"];
    held.iter().for_each(|name| bank.operator().pause(name).unwrap());
    bank.execute_as("u_1", "delete from accounts");
    worker.run_until_idle();
    drop(worker);
    assert_eq!(erase(&bank), 3);
    assert_eq!(erase(&bank), 3);
    assert_eq!(bank.tables_holding("Ms Private"), [""; 0]);

    let worker = TestWorker::start(builder().subscribe(failed.subscription("failed", "*")));
    bank.execute("insert into accounts (id) values (4711)");
    held.iter().for_each(|name| bank.operator().resume(name).unwrap());
    worker.run_until_idle();
    paused.assert_events(&["accounts.erased", "accounts.created"]);
    failed.assert_events(&["accounts.erased", "accounts.created"]);
    filtered.assert_events(&["accounts.erased"]);
    south.assert_events(&[]);
    heard.assert_events(&["accounts.deleted", "accounts.created"]);

    let notice = paused.events().remove(0);
    let data = notice.data().unwrap();
    assert_eq!((notice.key(), notice.tenant()), (json!({"id": 4711}), Some("north")));
    assert_eq!([&data["before"], &data["after"], &data["actor"]], [&json!(null); 3]);
    assert!(notice.downcast::<Account>().is_none());
    assert!(notice.sequence() > heard.events()[0].sequence());
}

#[test]
fn a_deletion_that_was_never_dispatched_gives_a_notice_and_then_no_trace() {
    let (bank, recorder) = (Bank::adopting(OPENING), Recorder::new());
    let app = bank.builder().subscribe(recorder.subscription("search", "*")).build().unwrap();
    bank.execute("delete from accounts");
    assert_eq!(erase(&bank), 1);
    TestWorker::of(&app).run_until_idle();
    recorder.assert_events(&["accounts.erased"]);
    assert_eq!(bank.tables_holding("[4711]"), [""; 0]);
}

#[test]
fn a_tenant_that_missed_the_records_leaving_hears_too() {
    let bank = Bank::adopting(OPENING);
    let [north, south, all] = [(); 3].map(|()| Recorder::new());
    let builder = (bank.builder())
        .subscribe(north.subscription("north", "accounts.*").tenant("north"))
        .subscribe(south.subscription("south", "accounts.*").tenant("south"));
    let app = builder.subscribe(all.subscription("all", "*")).build().unwrap();
    bank.execute("update accounts set branch = 'south'");
    bank.execute("delete from accounts");
    bank.worker().run_until_idle();
    assert_eq!(erase(&bank), 4);
    TestWorker::of(&app).run_until_idle();
    assert_eq!(north.events()[0].tenant(), Some("north"));
    assert_eq!(south.events()[0].tenant(), Some("south"));
    let ids = |events: Vec<AnyEvent>| BTreeSet::from_iter(events.iter().map(AnyEvent::id));
    assert_eq!(ids(all.events()), ids([north.events(), south.events()].concat()));
    assert_eq!(ids(all.events()).len(), 2);
}

#[test]
fn a_typed_subscription_takes_it_apart_or_gets_a_dead_letter() {
    let (bank, keys) = (Bank::adopting(OPENING), Seen::default());
    let forgetting = |name| {
        let keys = keys.clone();
        Subscription::<Event<Account>>::all(name).on_erased(move |event, _| {
            keys.push(event.key());
            Ok(())
        })
    };
    let builder = (bank.builder())
        .subscribe(forgetting("each").run(|_, _| Err("not for it".into())))
        .subscribe(forgetting("batch").run_batch(9, |_, _| Err("not for it".into())))
        .subscribe(forgetting("ledger").run_in_transaction(|_, _, _| Err("not for it".into())))
        .subscribe(Subscription::<Event<Account>>::all("unaware").run(|_, _| Ok(())));
    let app = builder.build().unwrap();
    bank.execute("delete from accounts");
    erase(&bank);
    TestWorker::of(&app).run_until_idle();

    assert_eq!(keys.all(), vec![json!({"id": 4711}); 3]);
    let jobs = bank.operator().jobs().list(0, 9).unwrap();
    assert_eq!(
        Vec::from_iter(jobs.iter().map(|job| (job.subscription.as_deref(), job.state))),
        [(Some("unaware"), JobState::Dead)]
    );
    let shown = bank.operator().job(jobs[0].id).unwrap();
    assert!(shown.summary.last_error.unwrap().contains("on_erased"));
    assert_eq!(shown.event.as_deref(), Some("accounts.erased"));
}

#[test]
fn a_retry_that_fails_after_the_erasure_stores_no_error() {
    let erasures = [Erasure::of::<Account>(&4711), Erasure::actor("u_private")];
    for (erasure, erased) in erasures.into_iter().zip(["Ms Private", "u_private"]) {
        let (bank, started, gate) = (Bank::open(), Seen::default(), Gate::default());
        let (noted, held) = (started.clone(), gate.clone());
        let quoting = Subscription::<Event<Account>>::all("quoting").retry(Retry::never());
        let quoting = quoting.on_erased(|_, _| Ok(())).run(move |event, _| {
            noted.push(());
            if noted.count() > 1 {
                held.pass();
            }
            Err(format!("cannot take {event:?}").into())
        });
        let worker = TestWorker::start(bank.builder().subscribe(quoting));
        bank.execute_as("u_private", OPENING);
        worker.run_until_idle();
        bank.operator().jobs().retry().unwrap();
        started.wait_for(2);

        bank.operator().erase(&erasure).unwrap();
        let failed_at = || bank.value("select last_error_at from changes.subscriptions");
        let before = failed_at();
        gate.open();
        eventually("the failure is noted", || failed_at() != before);
        worker.run_until_idle();
        assert_eq!(bank.tables_holding(erased), [""; 0]);
    }
}

#[test]
fn a_replaced_worker_cannot_pause_a_subscription() {
    let (bank, started, gate) = (Bank::open(), Seen::default(), Gate::default());
    let (noted, held) = (started.clone(), gate.clone());
    let receiver = protobase::Webhook::function(protobase_tests::receiver::SECRET, move |_| {
        noted.push(());
        held.pass();
        Ok(protobase::http::Response::builder().status(410).body("")?)
    });
    let hook = Subscription::matching("hook", "*").retry(Retry::never()).deliver_to(receiver);
    let builder = bank.builder().lease_duration(std::time::Duration::from_secs(600));
    let worker = builder.subscribe(hook).build().unwrap().start().unwrap();
    bank.execute(OPENING);
    started.wait_for(1);
    eventually("it is stored as running", || {
        bank.column("select state from jobs.jobs") == ["running"]
    });

    bank.execute(
        "update jobs.leases set token = default, holder = 'another' where purpose = 'subscription'",
    );
    gate.open();
    worker.shutdown();
    assert_eq!(bank.value("select paused from changes.subscriptions"), "false");
}

#[test]
fn the_notice_waits_for_a_delivery_that_still_runs() {
    for fails in [false, true] {
        let (bank, done, gate) = (Bank::open(), Seen::default(), Gate::default());
        let (indexed, dropped, held) = (done.clone(), done.clone(), gate.clone());
        let search = Subscription::<Event<Account>>::all("search").retry(Retry::never());
        let search = search.run(move |_, _| {
            held.pass();
            indexed.push("indexed");
            if fails { Err("too late".into()) } else { Ok(()) }
        });
        let search = search.on_erased(move |_, _| {
            dropped.push("dropped");
            Ok(())
        });
        let worker = TestWorker::start(bank.builder().subscribe(search));
        let states = || bank.column("select state from jobs.jobs order by id");
        bank.execute(OPENING);
        eventually("it is stored as running", || states() == ["running"]);
        bank.execute("delete from accounts");
        erase(&bank);
        assert_eq!(bank.tables_holding("Ms Private"), [""; 0]);
        eventually("the notice has had its turn", || {
            done.count() > 0 || states() == ["running", "blocked"]
        });

        gate.open();
        worker.run_until_idle();
        assert_eq!(done.wait_for(2)[..2], ["indexed", "dropped"]);
        assert_eq!(states(), [""; 0]);
    }
}

#[test]
fn what_is_written_during_an_erasure_follows_the_notice() {
    let bank = Bank::adopting(OPENING);
    let worker = TestWorker::start(bank.builder().subscribe(refusing("search", |_| true)));
    bank.execute("delete from accounts");
    worker.run_until_idle();
    bank.operator().pause("search").unwrap();
    let mut meanwhile = Some(|| {
        bank.operator().resume("search").unwrap();
        bank.execute("insert into accounts (id) values (4711)");
        worker.run_until_idle();
        bank.operator().pause("search").unwrap();
    });
    let erasure = Erasure::of::<Account>(&4711);
    let report = |_, _| meanwhile.take().into_iter().for_each(|write| write());
    bank.operator().erase_with_progress(&erasure, report).unwrap();
    drop(worker);

    let order = Seen::default();
    let noted = order.clone();
    let search = Subscription::matching("search", "*").run(move |event, _| {
        noted.push(event.name().to_owned());
        Ok(())
    });
    let worker = TestWorker::start(bank.builder().subscribe(search));
    bank.operator().resume("search").unwrap();
    worker.run_until_idle();
    assert_eq!(order.all(), ["accounts.erased", "accounts.created"]);
    assert_eq!(worker.app().history::<Account>().load().unwrap().entries.len(), 1);
}
