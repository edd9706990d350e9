//! Starting, stopping and sharing.

use diesel::connection::SimpleConnection;
use protobase::Pool;
use protobase_tests::waiting::Gate;

use super::*;

fn pool_of(database: &TestDatabase, size: u32) -> Pool {
    protobase::__private::connect::pool(database.url(), size).unwrap()
}

#[test]
fn restarts_under_load_deliver_everything_exactly_once() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 5, 120);
    while seen.count() < 5 * 121 {
        let note = note(&seen);
        let subscription = all("s").run(move |event, context| {
            std::thread::sleep(Duration::from_millis(event.record().id as u64));
            note(event, context)
        });
        let worker = start(&database, subscription);
        seen.wait_for((seen.count() + 100).min(5 * 121));
        worker.shutdown();
        assert_eq!(database.value("select count(*) from jobs.leases"), "0");
    }
    assert_eq!(by_record(&seen), counted_up(5, 120));
}

#[test]
fn shutdown_waits_for_a_running_handler() {
    let (database, seen) = (items::database(), Seen::default());
    let noted = seen.clone();
    let subscription = all("s").run(move |_, context| {
        noted.push("started");
        eventually("the worker stops", || context.is_shutting_down());
        noted.push("finished");
        Ok(())
    });
    let worker = start(&database, subscription);
    count_up(&database, 1, 0);
    seen.wait_for(1);
    worker.shutdown();
    assert_eq!(seen.all(), ["started", "finished"]);
    assert_eq!(database.value("select cursor from changes.subscriptions"), "1");
    assert!(job_states(&database).is_empty());
}

#[test]
fn what_outlasts_the_grace_period_is_delivered_again() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (note_first, held) = (note(&seen), gate.clone());
    let stuck =
        all("s").run(move |event, context| note_first(event, context).map(|()| held.pass()));
    let app = Protobase::builder(database.pool())
        .shutdown_grace(Duration::from_millis(50))
        .subscribe(stuck);
    let worker = app.build().unwrap().start().unwrap();
    count_up(&database, 1, 1);
    seen.wait_for(1);
    worker.shutdown();
    settle(&start(&database, all("s").run(note(&seen))));
    assert_eq!(seen.all(), [(1, 0), (1, 0), (1, 1)]);
    gate.open();
}

#[test]
fn workers_share_subscriptions_and_repeat_nothing() {
    let (database, seen) = (items::database(), [(); 4].map(|()| Seen::default()));
    let start = || {
        let subscribe = |app: protobase::Builder, (name, seen)| {
            app.subscribe(all(&format!("s{name}")).run(note(seen)))
        };
        let app =
            seen.iter().enumerate().fold(Protobase::connect(database.url()).unwrap(), subscribe);
        app.build().unwrap().start().unwrap()
    };
    let shares = || {
        database.column(
            "select count(*) from jobs.leases where purpose = 'subscription' group by holder",
        )
    };
    let first = start();
    count_up(&database, 10, 0);
    eventually("one worker has them all", || shares() == ["4"]);
    let _second = start();
    let mut updates = 0;
    eventually("each has half", || {
        database.execute("update items set n = n + 1");
        updates += 1;
        shares() == ["2", "2"]
    });
    settle(&first);
    seen.iter().for_each(|seen| assert_eq!(by_record(seen), counted_up(10, updates)));
}

#[test]
fn a_build_that_knows_more_events_takes_the_subscription() {
    let (database, old_seen, new_seen) = (items::database(), Seen::default(), Seen::default());
    let _old = start(&database, Subscription::on("s", Item::CREATED).run(note(&old_seen)));
    count_up(&database, 1, 0);
    old_seen.wait_for(1);
    let holder = || database.column("select holder from jobs.leases where name = 's'");
    let old_holder = holder();
    let _new = start(&database, all("s").run(note(&new_seen)));
    eventually("it changes hands", || !holder().is_empty() && holder() != old_holder);
    database.execute("update items set n = 1");
    assert_eq!(new_seen.wait_for(1), [(1, 1)]);
}

#[test]
fn a_pool_of_two_works_and_one_of_one_says_what_is_needed() {
    let (database, seen) = (items::database(), Seen::default());
    let app = |size| {
        let note = note(&seen);
        let subscription = all("s").run(move |event, context| {
            context.db()?.batch_execute("select 1")?;
            note(event, context)
        });
        Protobase::builder(pool_of(&database, size)).subscribe(subscription).build().unwrap()
    };
    assert!(app(1).start().unwrap_err().to_string().contains("at least 2 connections"));
    let worker = app(2).start().unwrap();
    count_up(&database, 20, 3);
    settle(&worker);
    assert_eq!(by_record(&seen), counted_up(20, 3));
}

#[test]
fn serializable_by_default_works() {
    let (database, seen) = (TestDatabase::new(), Seen::default());
    // From outside, since PgBouncer would keep a connection that is older than the setting.
    TestDatabase::new().execute(&format!(
        "alter database {} set default_transaction_isolation = serializable",
        database.name()
    ));
    database.execute(items::CREATE_SQL);
    database.install::<Item>();
    let note = note(&seen);
    let subscription = all("s").retry(quickly(9));
    let subscription =
        subscription.run(move |event, context| match (event.record().n, context.attempt()) {
            (2, 1) => Err("once".into()),
            _ => note(event, context),
        });
    let app = Protobase::builder(pool_of(&database, 6)).subscribe(subscription).build().unwrap();
    let worker = app.start().unwrap();
    count_up(&database, 20, 30);
    seen.wait_for(20 * 31);
    settle(&worker);
    assert_eq!(by_record(&seen), counted_up(20, 30));
    assert_eq!(worker.health().problems(), [""; 0]);
}

#[test]
fn an_idle_worker_writes_only_its_leases() {
    let database = items::database();
    let app = Protobase::builder(database.pool()).lease_duration(Duration::from_secs(2));
    let worker = app.subscribe(all("s").run(|_, _| Ok(()))).build().unwrap().start().unwrap();
    count_up(&database, 1, 0);
    settle(&worker);
    let written = || {
        let tables = ["protobase_changes", "subscriptions", "outbox_reader", "log"];
        tables.map(|table| {
            database.column(&format!("select (xmin, xmax, ctid)::text from changes.{table}"))
        })
    };
    let before = written();
    for _ in 0..3 {
        let expiry = || database.value("select max(expires_at) from jobs.leases");
        let last = expiry();
        eventually("the next heartbeat", || expiry() != last);
    }
    assert_eq!(written(), before);
}

#[test]
fn the_log_is_pruned_but_never_past_a_cursor() {
    let (database, seen) = (items::database(), Seen::default());
    let app = |name| {
        let app = Protobase::builder(database.pool()).log_retention(Duration::ZERO);
        app.subscribe(all(name).run(note(&seen))).build().unwrap()
    };
    let worker = app("served").start().unwrap();
    for id in 1..=4 {
        if id == 3 {
            app("absent");
        }
        database.execute(&format!("insert into items values ({id})"));
        settle(&worker);
    }
    worker.shutdown();
    let log = || database.column("select last from changes.log order by 1");
    let worker = app("served").start().unwrap();
    eventually("the first two are pruned", || log() == ["3", "4"]);
    worker.shutdown();

    settle(&app("absent").start().unwrap());
    let _worker = app("served").start().unwrap();
    eventually("only the newest is left", || log() == ["4"]);
    assert_eq!(seen.count(), 6);
}

#[test]
fn handlers_that_take_the_whole_pool_stop_no_other_subscription() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (held, holding) = (gate.clone(), Seen::default());
    let noted = holding.clone();
    let greedy = all("greedy").concurrency(3).run(move |_, context| {
        let _connection = context.db()?;
        noted.push(());
        held.pass();
        Ok(())
    });
    let app = Protobase::builder(pool_of(&database, 5))
        .subscribe(greedy)
        .subscribe(all("other").run(note(&seen)));
    let _worker = app.build().unwrap().start().unwrap();
    count_up(&database, 3, 0);
    holding.wait_for(3);
    database.execute("update items set n = 1");
    seen.wait_for(6);
    assert_eq!(holding.count(), 3);
    gate.open();
}
