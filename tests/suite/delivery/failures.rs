//! Handlers that fail, panic and hang.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use protobase::Failure;
use protobase_tests::waiting::Gate;

use super::*;

/// Fails for record 1 until the gate opens.
fn failing_first(
    seen: &States,
    mended: &Gate,
) -> impl Fn(&Event<Item>, &Context<'_>) -> Result<(), BoxError> + use<> {
    let (note, mended) = (note(seen), mended.clone());
    move |event, context| match event.record().id {
        1 if !mended.is_open() => Err("bad\0 record".into()),
        _ => note(event, context),
    }
}

#[test]
fn random_failures_and_panics_lose_and_reorder_nothing() {
    let (database, seen) = (items::database(), Seen::default());
    let (note, random) = (note(&seen), Mutex::new(fastrand::Rng::with_seed(7)));
    let subscription = all("s").retry(quickly(1000)).run(move |event, context| {
        let luck = random.lock().unwrap().u8(..100);
        match luck {
            0 => std::panic::resume_unwind(Box::new("boom")),
            1..15 => Err("flaky".into()),
            _ => note(event, context),
        }
    });
    let worker = start(&database, subscription);
    count_up(&database, 40, 25);
    seen.wait_for(40 * 26);
    settle(&worker);
    assert_eq!(by_record(&seen), counted_up(40, 25));
    assert!(job_states(&database).is_empty());
}

#[test]
fn a_retry_has_the_same_id_and_the_next_attempt_number() {
    let (database, seen) = (items::database(), Seen::default());
    let noted = seen.clone();
    let subscription = all("s").retry(quickly(3)).run(move |event, context| {
        noted.push(format!("{} {}", event.id(), context.attempt()));
        Err("no".into())
    });
    let _worker = start(&database, subscription);
    count_up(&database, 1, 0);
    eventually("it is a dead letter", || job_states(&database) == ["dead"]);
    let id = items::event_id(&database, 1, "created");
    assert_eq!(seen.all(), [1, 2, 3].map(|attempt| format!("{id} {attempt}")));
}

#[test]
fn a_dead_letter_holds_its_record_alone_until_it_is_discarded() {
    let (database, seen, mended) = (items::database(), Seen::default(), Gate::default());
    let subscription = || all("s").retry(Retry::never()).run(failing_first(&seen, &mended));
    let worker = start(&database, subscription());
    count_up(&database, 2, 1);
    settle(&worker);
    assert_eq!(
        database.value("select last_error from jobs.jobs where state = 'dead'"),
        "bad  record"
    );
    worker.shutdown();

    mended.open();
    let worker = start(&database, subscription());
    database.execute("update items set n = 2");
    settle(&worker);
    assert_eq!(seen.take(), [(2, 0), (2, 1), (2, 2)]);
    database.execute("delete from jobs.jobs where state = 'dead'");
    settle(&worker);
    assert_eq!(seen.take(), [(1, 1), (1, 2)]);
}

#[test]
fn an_unordered_subscription_holds_nothing() {
    let (database, seen) = (items::database(), Seen::default());
    let note = note(&seen);
    let subscription = all("s").unordered().run(move |event, context| match event.record().n {
        0 => Err(Failure::permanent("never").into()),
        _ => note(event, context),
    });
    let worker = start(&database, subscription);
    count_up(&database, 1, 1);
    settle(&worker);
    assert_eq!((seen.all(), job_states(&database)), (vec![(1, 1)], vec!["dead".into()]));
}

#[test]
fn a_failed_batch_is_retried_one_by_one() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 5, 1);
    let noted = seen.clone();
    let subscription = all("s").run_batch(100, move |events, _| {
        if events.iter().any(|event| event.record().id == 3) {
            return Err(Failure::permanent("poison").into());
        }
        events.iter().for_each(|event| noted.push(items::state(event)));
        Ok(())
    });
    let _worker = start(&database, subscription.retry(quickly(3)));
    eventually("only the poisoned record is left", || job_states(&database) == ["dead", "blocked"]);
    let mut expected = counted_up(5, 1);
    expected.remove(&3);
    assert_eq!(by_record(&seen), expected);
}

#[test]
fn a_panicking_match_is_a_dead_letter_of_its_record() {
    let (database, seen) = (items::database(), Seen::default());
    let worker = start(&database, all("s").retry(Retry::never()).run(note(&seen)));
    count_up(&database, 2, 0);
    database.execute(&format!(
        "update items set n = case id when 1 then {} else 1 end",
        items::UNLUCKY
    ));
    settle(&worker);
    assert_eq!(by_record(&seen), [(1, vec![0]), (2, vec![0, 1])].into());
    assert!(
        database.value("select last_error from jobs.jobs where state = 'dead'").contains("unlucky")
    );
}

#[test]
fn a_hanging_handler_delays_no_other_record_or_subscription() {
    let (database, gate) = (items::database(), Gate::default());
    let (seen, other) = (Seen::default(), Seen::default());
    let (noted, held) = (note(&seen), gate.clone());
    let hanging = all("hanging").run(move |event, context| {
        if items::state(event) == (1, 0) {
            held.pass();
        }
        noted(event, context)
    });
    let app = Protobase::builder(database.pool())
        .subscribe(hanging)
        .subscribe(all("other").run(note(&other)));
    let worker = app.build().unwrap().start().unwrap();
    count_up(&database, 10, 2);
    other.wait_for(30);
    seen.wait_for(27);
    eventually("the cursor has moved on", || {
        database.value("select min(cursor) from changes.subscriptions") == "30"
    });
    assert_eq!(job_states(&database)[0], "running");

    gate.open();
    settle(&worker);
    assert_eq!(by_record(&seen), counted_up(10, 2));
}

#[test]
fn a_slow_batch_is_delivered_once() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    count_up(&database, 2, 2);
    let (noted, held) = (seen.clone(), gate.clone());
    let subscription = all("s").run_batch(4, move |events, _| {
        held.pass();
        events.iter().for_each(|event| noted.push(items::state(event)));
        Ok(())
    });
    let worker = start(&database, subscription);
    eventually("all are jobs", || job_states(&database).len() == 6);
    gate.open();
    settle(&worker);
    assert_eq!(by_record(&seen), counted_up(2, 2));
}

#[test]
fn a_handler_past_its_timeout_is_retried_on_another_thread() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (note, held) = (note(&seen), gate.clone());
    let subscription =
        all("s").run(move |event, context| match (event.record().id, context.attempt()) {
            (1, 1) => {
                held.pass();
                Ok(())
            }
            _ => note(event, context),
        });
    let _worker = start(
        &database,
        subscription.concurrency(1).timeout(Duration::from_secs(2)).retry(quickly(9)),
    );
    count_up(&database, 2, 0);
    seen.wait_for(2);
    assert_eq!(by_record(&seen), counted_up(2, 0));
    gate.open();
}

#[test]
fn one_busy_record_does_not_crowd_out_the_others() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 1, 7000);
    database.execute("insert into items values (2)");
    let note = note(&seen);
    let subscription = all("s").run(move |event, context| {
        std::thread::sleep(Duration::from_millis(100));
        note(event, context)
    });
    let _worker = start(&database, subscription);
    eventually("the other record arrives", || seen.all().contains(&(2, 0)));
    let busy = &by_record(&seen)[&1];
    assert!(busy.iter().copied().eq(0..busy.len() as i32), "{busy:?}");
}

#[test]
fn when_everything_fails_the_backlog_stays_in_the_log() {
    let (database, seen, mended) = (items::database(), Seen::default(), Gate::default());
    let (note, up) = (note(&seen), mended.clone());
    let subscription = all("s").retry(quickly(10_000));
    let subscription =
        subscription.run(
            move |event, context| {
                if up.is_open() { note(event, context) } else { Err("down".into()) }
            },
        );
    let _worker = start(&database, subscription);
    count_up(&database, 3000, 0);
    eventually("it has probed", || job_states(&database).len() > 130);
    assert!(job_states(&database).len() < 1000);
    mended.open();
    seen.wait_for(3000);
    assert_eq!(by_record(&seen), counted_up(3000, 0));
}

#[test]
fn concurrency_is_reached_and_never_passed() {
    let (database, gate) = (items::database(), Gate::default());
    let (running, at_once, held) = (AtomicUsize::new(0), Seen::default(), gate.clone());
    let noted = at_once.clone();
    let subscription = all("s").concurrency(3).run(move |_, _| {
        noted.push(running.fetch_add(1, SeqCst) + 1);
        held.pass();
        running.fetch_sub(1, SeqCst);
        Ok(())
    });
    let worker = start(&database, subscription);
    count_up(&database, 200, 0);
    eventually("three are stored as running", || job_states(&database) == ["running"; 3]);
    gate.open();
    settle(&worker);
    assert_eq!((at_once.count(), at_once.all().into_iter().max()), (200, Some(3)));
}

#[test]
fn a_rate_limit_spaces_the_calls() {
    let (database, seen) = (items::database(), Seen::default());
    let noted = seen.clone();
    let subscription = all("s").rate_limit(50, Duration::from_secs(1)).run(move |_, _| {
        noted.push(Instant::now());
        Ok(())
    });
    let _worker = start(&database, subscription);
    let began = Instant::now();
    count_up(&database, 26, 0);
    assert!(seen.wait_for(26)[25] - began >= Duration::from_millis(495));
}
