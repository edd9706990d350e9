use std::time::Duration;

use protobase_tests::waiting::Gate;

use super::*;

#[test]
fn a_redirect_is_a_failure_and_is_not_followed() {
    let elsewhere = Receiver::answering(|_| "200 OK".into());
    let location = elsewhere.url();
    let receiver =
        Receiver::answering(move |_| format!("307 Temporary Redirect\r\nLocation: {location}"));
    assert!(error_of(Webhook::url(receiver.url(), SECRET)).contains("307 Temporary Redirect"));
    assert_eq!(elsewhere.seen.count(), 0);
}

#[test]
fn the_first_retry_waits_five_seconds_or_as_long_as_asked() {
    for (answer, seconds) in [
        ("500 Oops", 5..=6),
        ("429 Busy\r\nRetry-After: 600", 600..=600),
        ("503 Busy\r\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT", 86_400..=86_400),
    ] {
        let receiver = Receiver::answering(move |_| answer.into());
        let (database, _worker) = send_one(hook().webhook(receiver.url(), SECRET));
        eventually("it waits", || job_states(&database) == ["waiting"]);
        // The wait began at the failure, which lies between the job's creation and now.
        let due_after = |time: &str| -> i32 {
            let sql = format!("select extract(epoch from run_at - {time})::int from jobs.jobs");
            database.value(&sql).parse().unwrap()
        };
        assert!(due_after("created_at") >= *seconds.start(), "{answer}");
        assert!(due_after("now()") <= *seconds.end(), "{answer}");
        assert_eq!(database.value("select max_attempts from jobs.jobs"), "10");
    }
}

#[test]
fn gone_pauses_the_subscription_with_its_backlog_and_retries() {
    let back = Gate::default();
    let is_back = back.clone();
    let receiver =
        Receiver::answering(move |_| if is_back.is_open() { "200 OK" } else { "410 Gone" }.into());
    let (database, worker) = send_one(hook().retry(Retry::never()).webhook(receiver.url(), SECRET));
    eventually("it pauses", || {
        database.value("select paused from changes.subscriptions") == "true"
    });
    database.execute("update items set n = 1");
    settle(&worker);
    assert_eq!((receiver.seen.take().len(), job_states(&database)), (1, vec!["waiting".into()]));

    back.open();
    database.execute("update changes.subscriptions set paused = false, revision = revision + 1");
    settle(&worker);
    let ids =
        Vec::from_iter(receiver.seen.all().iter().map(|request| request.json()["id"].clone()));
    assert_eq!(
        ids,
        [items::event_id(&database, 1, "created"), items::event_id(&database, 2, "updated")]
    );
}

#[test]
fn an_endless_body_with_nul_is_cleaned_and_cut() {
    let receiver = Receiver::over(
        |stream| stream,
        |_, out| {
            out.write_all(b"HTTP/1.1 500 Oops\r\n\r\n")?;
            loop {
                out.write_all(&b"a\0\xff".repeat(1000))?;
            }
        },
    );
    let error = error_of(Webhook::url(receiver.url(), SECRET));
    assert!(
        error.contains("500 Internal Server Error: a \u{fffd}a") && error.chars().count() < 600,
        "{error}"
    );
}

#[test]
fn a_silent_receiver_times_out_and_its_url_is_not_stored() {
    let gate = Gate::default();
    let held = gate.clone();
    let receiver = Receiver::over(
        |stream| stream,
        move |_, _| {
            held.pass();
            Ok(())
        },
    );
    let error = error_of(
        Webhook::url(receiver.url() + "/hunter2", SECRET).timeout(Duration::from_millis(200)),
    );
    assert!(error.contains("timeout") && !error.contains("hunter2"), "{error}");
    gate.open();
}

#[test]
fn a_stuck_endpoint_holds_no_connection_and_affects_no_other() {
    let (database, gate) = (items::database(), Gate::default());
    let held = gate.clone();
    let stuck = Receiver::answering(move |_| {
        held.pass();
        "200 OK".into()
    });
    let healthy = Receiver::answering(|_| "200 OK".into());
    let patient = Webhook::url(stuck.url(), SECRET).timeout(Duration::from_secs(300));
    let app = Protobase::builder(database.pool())
        .resource::<Item>()
        .subscribe(hook().concurrency(32).deliver_to(patient))
        .subscribe(Subscription::matching("healthy", "*").webhook(healthy.url(), SECRET));
    let worker = app.build().unwrap().start().unwrap();
    database.execute("insert into items select generate_series(1, 100)");
    // More requests wait than the pool has connections.
    stuck.seen.wait_for(32);
    database.execute("update items set n = 1");
    healthy.seen.wait_for(200);
    gate.open();
    settle(&worker);
    assert_eq!((healthy.seen.count(), stuck.seen.count()), (200, 200));
}
