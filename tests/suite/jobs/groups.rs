use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use diesel::connection::SimpleConnection;
use protobase::JobOptions;
use protobase_tests::items;
use protobase_tests::waiting::{Gate, eventually};

use super::*;
use crate::delivery::{job_states, quickly, settle};

#[test]
fn a_group_runs_in_order_and_one_at_a_time_across_workers() {
    let (database, seen) = (items::database(), Seen::default());
    let running = Arc::new(Mutex::new(HashSet::new()));
    let start = || {
        let (note, running) = (note(&seen), running.clone());
        let handler = move |job: Count, context: &Context<'_>| {
            let group = job.n % 10;
            if !running.lock().unwrap().insert(group) {
                note(Count { n: -1 }, context)?;
            }
            let outcome = if job.n % 7 == 0 && context.attempt() == 1 {
                Err("once".into())
            } else {
                note(job, context)
            };
            running.lock().unwrap().remove(&group);
            outcome
        };
        builder(&database)
            .job_with(JobOptions::new().retry(quickly(9)), handler)
            .build()
            .unwrap()
            .start()
            .unwrap()
    };
    let workers = [start(), start()];
    let mut conn = database.connect();
    for n in 0..400 {
        let sql = format!(
            r#"select jobs.enqueue('count', '{{"n": {n}}}', priority => {n}, group_name => '{}')"#,
            n % 10
        );
        conn.batch_execute(&sql).unwrap();
    }
    seen.wait_for(400);
    settle(&workers[0]);
    let mut runs = seen.all();
    runs.sort_by_key(|n| n % 10);
    assert_eq!(runs, Vec::from_iter((0..10).flat_map(|group| (group..400).step_by(10))));
}

#[test]
fn a_blocked_group_stops_no_other() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        r#"select jobs.enqueue('unknown', group_name => 'stuck');
           select jobs.enqueue('count', '{"n": 0}', group_name => 'stuck') from generate_series(1, 5000);
           select jobs.enqueue('count', '{"n": 1}', group_name => 'free')"#,
    );
    settle(&builder(&database).job(note(&seen)).build().unwrap().start().unwrap());
    assert_eq!(seen.all(), [1]);
}

#[test]
fn a_job_that_commits_late_waits_for_the_one_that_runs() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (note, held) = (note(&seen), gate.clone());
    let app = builder(&database)
        .job(move |job, context| note(job, context).map(|()| held.pass()))
        .build()
        .unwrap();
    let worker = app.start().unwrap();
    let mut late = database.connect();
    late.batch_execute(r#"begin; select jobs.enqueue('count', '{"n": 1}', group_name => 'g')"#)
        .unwrap();
    app.enqueue(&mut database.connect(), count(2).group("g")).unwrap();
    seen.wait_for(1);
    late.batch_execute("commit").unwrap();
    eventually("it was passed over", || {
        database.value("select run_at > created_at from jobs.jobs where id = 1") == "true"
    });
    assert_eq!(job_states(&database), ["waiting", "running"]);
    gate.open();
    seen.wait_for(2);
    settle(&worker);
    assert_eq!(seen.all(), [2, 1]);
}

#[test]
fn a_transaction_that_holds_the_next_job_does_not_hold_up_the_worker() {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let (note, held) = (note(&seen), gate.clone());
    let app = builder(&database)
        .job(move |job, context| note(job, context).map(|()| held.pass()))
        .build()
        .unwrap();
    let _worker = app.start().unwrap();
    let mut user = database.connect();
    app.enqueue(&mut user, count(1).group("g")).unwrap();
    app.enqueue(&mut user, count(0).group("g").key("k")).unwrap();
    eventually("the second is blocked", || job_states(&database) == ["running", "blocked"]);
    user.batch_execute("begin").unwrap();
    app.enqueue(&mut user, count(3).group("g").key("k")).unwrap();
    gate.open();
    eventually("the first is settled", || job_states(&database) == ["blocked"]);
    app.enqueue(&mut database.connect(), count(2)).unwrap();
    seen.wait_for(2);
    user.batch_execute("commit").unwrap();
    assert_eq!(seen.wait_for(3), [1, 2, 3]);
}
