//! A primary that is replaced, or that takes no writes for a while.

use std::collections::HashSet;
use std::time::Duration;

use protobase::prelude::*;
use protobase::testing::TestServer;
use protobase_tests::waiting::{Gate, Seen, eventually};

use super::application::{Application, Chore, LEASE, becomes_ready, for_each_case, own_pool};
use super::cluster::{Cluster, Route, read_only_during};
use super::fleet::prepare;
use super::proxy::Proxy;

#[test]
fn a_rewind_that_gives_no_error_loses_nothing_and_reuses_no_id() {
    let (mut cluster, application) =
        (Cluster::start(Route::PgBouncer, &[]), Application::default());
    let worker = application.start(Protobase::connect(&cluster.url()).unwrap());
    application.catches_up(&cluster.database);
    cluster.let_standby_lag();
    (1..50).for_each(|_| application.write(&cluster.database));
    application.catches_up(&cluster.database);

    cluster.fail_over();
    assert_eq!(cluster.database.value("select count(*) from items"), "1");
    let before = application.delivered.count();
    (1..60).for_each(|_| application.write(&cluster.database));
    application.catches_up(&cluster.database);
    becomes_ready(&worker);

    let delivered = application.delivered.all();
    assert!(delivered[before..].iter().all(|(record, _)| !(2..=51).contains(record)));
    assert_eq!(HashSet::<_>::from_iter(delivered.iter().map(|(_, id)| id)).len(), 111);
}

#[test]
fn the_outcome_of_a_lost_job_does_not_settle_the_next_with_its_id() {
    let mut cluster = Cluster::start(Route::PgBouncer, &[]);
    let (started, gates) = (Seen::default(), [Gate::default(), Gate::default()]);
    let (noted, held) = (started.clone(), gates.clone());
    let app = Protobase::connect(&cluster.url()).unwrap().lease_duration(Duration::from_secs(120));
    let app = app.job(move |Chore(place), _| {
        noted.push(place);
        held.get(place as usize).inspect(|gate| gate.pass());
        if place == 1 {
            Err(protobase::Failure::permanent("its own outcome").into())
        } else {
            Ok(())
        }
    });
    let _worker = app.build().unwrap().start().unwrap();
    let enqueue = |cluster: &Cluster, place| {
        cluster.database.value(&format!("select jobs.enqueue('chore', '{place}'::json)"))
    };
    cluster.let_standby_lag();
    let id = enqueue(&cluster, 0);
    started.wait_for(1);
    cluster.fail_over();
    assert_eq!(enqueue(&cluster, 1), id);
    started.wait_for(2);

    gates[0].open();
    // Outcomes are stored in order, so the lost job's has had its turn once this job is gone.
    let later = enqueue(&cluster, 2);
    let jobs = || cluster.database.column("select (id, state) from jobs.jobs");
    eventually("a later job is done", || !jobs().iter().any(|job| job.contains(&later)));
    gates[1].open();
    eventually("it has ended", || jobs() != [format!("({id},running)")]);
    assert_eq!(jobs(), [format!("({id},dead)")]);
}

#[test]
fn a_running_job_outlives_a_restart_and_a_silent_connection() {
    let server = TestServer::start();
    let (database, proxy) = (prepare(server.database()), Proxy::to(server.socket_directory()));
    let (started, gate) = (Seen::default(), Gate::default());
    let (noted, held) = (started.clone(), gate.clone());
    let app = Protobase::connect(&proxy.url(database.name())).unwrap();
    let app = app.job(move |Chore(place), _| {
        noted.push(place);
        (place == 0).then(|| held.pass());
        Ok(())
    });
    let _worker = app.build().unwrap().start().unwrap();
    database.execute("select jobs.enqueue('chore', '0'::json)");
    started.wait_for(1);
    proxy.silence_at(".claim(", super::proxy::Loss::Request);
    database.execute("select jobs.enqueue('chore', '1'::json)");
    started.wait_for(2);
    eventually("only the first is left", || {
        database.value("select count(*) from jobs.jobs") == "1"
    });
    database.execute("checkpoint");
    server.restart();
    database.execute("select jobs.enqueue('chore', '2'::json)");
    started.wait_for(3);
    gate.open();
    eventually("all are done", || database.value("select count(*) from jobs.jobs") == "0");
    assert_eq!(started.all(), [0, 1, 2]);
}

#[test]
fn a_second_database_reuses_no_id() {
    let (server, application) = (TestServer::start(), Application::default());
    for _ in 0..2 {
        let (database, ids) = (prepare(server.database()), application.delivered.clone());
        let subscription = Subscription::matching("s", "items.*").run(move |event, _| {
            ids.push((1, event.id()));
            Ok(())
        });
        let app = Protobase::builder(database.pool()).resource::<protobase_tests::items::Item>();
        let worker = protobase::testing::TestWorker::start(app.subscribe(subscription));
        database.execute("insert into items values (1)");
        worker.run_until_idle();
    }
    let delivered = application.delivered.all();
    assert!(delivered.len() == 2 && delivered[0] != delivered[1], "{delivered:?}");
}

#[test]
fn connections_that_cannot_write_are_replaced() {
    for_each_case(["read-only", "read-only behind PgBouncer", "a standby"], |spell| {
        let route = if spell.ends_with("PgBouncer") { Route::PgBouncer } else { Route::Direct };
        let (cluster, application) = (Cluster::start(route, &[]), Application::default());
        let (database, pool) = (&cluster.database, own_pool(&cluster.url(), 10));
        let worker = application.start(Protobase::builder(pool.clone()).lease_duration(LEASE));
        application.catches_up(database);
        let fill_the_pool = || {
            eventually("it is not ready", || worker.health().to_string().contains("read-only"));
            drop([(); 4].map(|()| pool.get()));
        };
        if spell == "a standby" {
            cluster.lead_to_standby_during(fill_the_pool);
        } else {
            read_only_during(&cluster.primary, database, fill_the_pool);
        }
        application.catches_up(database);
        becomes_ready(&worker);
    });
}
