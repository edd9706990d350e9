use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::{Failure, JobOptions, Timestamp};
use protobase_tests::items;
use protobase_tests::waiting::{Gate, eventually};

use super::*;
use crate::delivery::{job_states, quickly, settle};

#[test]
fn a_job_commits_with_its_transaction_from_rust_and_from_sql() {
    let (database, seen) = (items::database(), Seen::default());
    let web = builder(&database).build().unwrap();
    let mut db = web.db().unwrap();
    let rolled_back = db.transaction(|db| {
        web.enqueue(db, Count { n: 1 })?;
        Err::<(), _>(protobase::Error::Invalid("no".into()))
    });
    assert!(rolled_back.is_err());
    db.transaction(|db| web.enqueue(db, Count { n: 2 })).unwrap();
    web.enqueue(&mut database.connect(), Count { n: 3 }).unwrap();
    database.execute(r#"begin; select jobs.enqueue('count', '{"n": 4}'); rollback"#);
    database.execute("select jobs.enqueue('count', jsonb_build_object('n', 5))");

    let app =
        builder(&database).job_with(JobOptions::new().concurrency(1), note(&seen)).build().unwrap();
    settle(&app.start().unwrap());
    assert_eq!(seen.all(), [2, 3, 5]);
}

#[test]
fn bad_arguments_are_refused_in_sql() {
    let database = items::database();
    for (arguments, expected) in [
        ("'count', 'not json'", "invalid input syntax for type json"),
        ("'count', 1", "must be json, jsonb or text"),
        ("'deliver:mail'", "deliver:"),
        ("'count', key => repeat('x', 1001)", "1000 bytes"),
    ] {
        let error = database
            .connect()
            .batch_execute(&format!("select jobs.enqueue({arguments})"))
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn due_jobs_run_by_priority_and_later_ones_wait() {
    let (database, seen) = (items::database(), Seen::default());
    let app =
        builder(&database).job_with(JobOptions::new().concurrency(1), note(&seen)).build().unwrap();
    let hour = Duration::from_secs(3600);
    for job in [
        count(1).priority(-1),
        count(2),
        count(3).priority(5),
        count(4).priority(9).run_in(hour),
        count(5).run_at(Timestamp::now() - hour),
        count(6).run_at(Timestamp::now() + hour),
    ] {
        app.enqueue(&mut database.connect(), job).unwrap();
    }
    settle(&app.start().unwrap());
    assert_eq!(seen.all(), [3, 5, 2, 1]);
    assert_eq!(job_states(&database), ["waiting"; 2]);
}

#[test]
fn a_key_merges_waiting_jobs_only() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (note, held) = (note(&seen), gate.clone());
    let app = builder(&database)
        .job(move |job, context| note(job, context).map(|()| held.pass()))
        .build()
        .unwrap();
    let enqueue = |n| app.enqueue(&mut database.connect(), count(n).key("k")).unwrap();
    let first = enqueue(1);
    assert_eq!(enqueue(2), first);
    let worker = app.start().unwrap();
    seen.wait_for(1);
    assert_ne!(enqueue(3), first);
    gate.open();
    settle(&worker);
    assert_eq!(seen.all(), [2, 3]);
}

#[test]
fn failures_are_retried_and_end_as_dead_letters() {
    let (database, seen) = (items::database(), Seen::default());
    let note = note(&seen);
    let handler = move |job: Count, context: &Context<'_>| {
        let n = job.n;
        note(job, context)?;
        match (n, context.attempt()) {
            (1, 2) => Ok(()),
            (2, _) => Err(Failure::permanent("hopeless").into()),
            _ => std::panic::resume_unwind(Box::new("boom")),
        }
    };
    let app =
        builder(&database).job_with(JobOptions::new().retry(quickly(3)), handler).build().unwrap();
    let _worker = app.start().unwrap();
    database.execute(
        "select jobs.enqueue('count', json_build_object('n', n)) from generate_series(1, 3) n",
    );
    database.execute("select jobs.enqueue('count')");
    eventually("three are dead", || job_states(&database) == ["dead"; 3]);
    let dead = database.column("select attempts || ' ' || last_error from jobs.jobs order by id");
    assert_eq!(dead[..2], ["1 hopeless", "3 panicked: boom"]);
    assert!(
        dead[2].starts_with("3 the payload is not a `count` job: missing field `n`"),
        "{dead:?}"
    );
    let mut runs = seen.all();
    runs.sort_unstable();
    assert_eq!(runs, [1, 1, 2, 3, 3, 3]);
}

#[test]
fn an_unknown_kind_is_left_for_a_worker_that_knows_it() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(r#"select jobs.enqueue('newer'), jobs.enqueue('count', '{"n": 1}')"#);
    settle(&builder(&database).job(note(&seen)).build().unwrap().start().unwrap());
    assert_eq!(
        database.column("select (kind, state, attempts)::text from jobs.jobs"),
        ["(newer,waiting,0)"]
    );
    assert_eq!(seen.all(), [1]);
}

#[test]
fn workers_share_jobs_and_run_each_once() {
    let (database, seen) = (items::database(), [(); 3].map(|()| Seen::default()));
    let gate = Gate::default();
    let start = |seen: &Seen<i32>| {
        let (note, held) = (note(seen), gate.clone());
        let gated = move |job, context: &Context<'_>| note(job, context).map(|()| held.pass());
        builder(&database).job(gated).build().unwrap().start().unwrap()
    };
    let workers = seen.each_ref().map(start);
    database.execute(
        "select jobs.enqueue('count', json_build_object('n', n)) from generate_series(1, 3000) n",
    );
    eventually("each worker has a job", || seen.iter().all(|seen| seen.count() > 0));
    gate.open();
    settle(&workers[0]);
    let mut runs: Vec<i32> = seen.iter().flat_map(Seen::all).collect();
    runs.sort_unstable();
    assert!(runs.into_iter().eq(1..=3000));
}

#[test]
fn a_claim_resumes_within_its_priority_and_still_takes_higher_ones() {
    let database = items::database();
    database.execute(
        "insert into jobs.leases (purpose, name, holder, expires_at) values ('worker', 'w', 'w', 'infinity');
         select jobs.enqueue('count', run_at => '2020-01-01Z', priority => p) from unnest('{0,0,0,1,-1}'::int[]) p",
    );
    let claim = |after: &str| {
        database.column(&format!(
            "select id from jobs.claim('count', (select token from jobs.leases), 9, 9, 1, 5, now(), {after})"
        ))
    };
    assert_eq!(claim("0, '2020-01-01Z', 2"), ["4", "3"]);
    assert_eq!(claim("null, null, null"), ["1", "2", "5"]);
}

#[test]
fn a_job_that_appears_at_the_head_does_not_wait_for_the_backlog() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(r#"select jobs.enqueue('count', '{"n": 1}') from generate_series(1, 20000)"#);
    let note = note(&seen);
    let slowly = move |job, context: &Context<'_>| {
        std::thread::sleep(Duration::from_millis(20));
        note(job, context)
    };
    let _worker = builder(&database).job(slowly).build().unwrap().start().unwrap();
    seen.wait_for(50);
    database.execute(r#"select jobs.enqueue('count', '{"n": 2}', run_at => '2020-01-01Z')"#);
    eventually("it has run", || seen.all().contains(&2));
    assert!(seen.count() < 10_000);
}

#[test]
fn heartbeats_keep_a_long_job_even_when_handlers_have_the_whole_pool() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let start = || {
        let (note, held) = (note(&seen), gate.clone());
        let hog = move |job, context: &Context<'_>| {
            let _connection = context.db()?;
            note(job, context).map(|()| held.pass())
        };
        let app = builder(&database).lease_duration(Duration::from_secs(6));
        app.job_with(JobOptions::new().concurrency(8), hog).build().unwrap().start().unwrap()
    };
    database.execute(
        "select jobs.enqueue('count', json_build_object('n', n)) from generate_series(1, 8) n",
    );
    let worker = start();
    seen.wait_for(8);
    let _other = start();
    eventually("a lease has been outlived", || {
        database.value("select max(expires_at - acquired_at) > '15 s' from jobs.leases") == "true"
    });
    gate.open();
    settle(&worker);
    assert_eq!(seen.count(), 8);
}

#[test]
fn a_worker_that_lost_its_lease_cannot_finish_the_job() {
    let (database, seen, gates) =
        (items::database(), Seen::default(), [(); 2].map(|()| Gate::default()));
    let start = |gate: &Gate| {
        let (note, held) = (note(&seen), gate.clone());
        let app =
            builder(&database).job(move |job, context| note(job, context).map(|()| held.pass()));
        app.build().unwrap().start().unwrap()
    };
    let old = start(&gates[0]);
    database.execute(r#"select jobs.enqueue('count', '{"n": 1}')"#);
    seen.wait_for(1);
    let stopping = std::thread::spawn(|| old.shutdown());
    eventually("it has stopped dispatching", || {
        database.value("select count(*) from jobs.leases") == "1"
    });
    database.execute("delete from jobs.leases");
    let new = start(&gates[1]);
    seen.wait_for(2);

    gates[0].open();
    stopping.join().unwrap();
    assert_eq!(database.column("select (state, attempts)::text from jobs.jobs"), ["(running,2)"]);
    gates[1].open();
    settle(&new);
    assert!(job_states(&database).is_empty());
}
