//! Draining jobs: free ones, grouped ones, and events that waited behind a failure.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use protobase::Failure;
use protobase::prelude::*;

use crate::model::Order;
use crate::peers::{graphile_node_groups, graphile_node_rate, graphile_rust_rate};
use crate::report::{contender, interleave, table};
use crate::stage::{Stage, hold_snapshot, pool, rest};
use crate::tally::{Tally, drain};

#[derive(serde::Serialize, serde::Deserialize)]
struct Task {
    id: usize,
}

impl Job for Task {
    const KIND: &'static str = "task";
}

fn jobs_a_second(stage: &Stage, count: usize, groups: Option<usize>, old_snapshot: bool) -> f64 {
    let (database, tally) = (stage.orders(0), Tally::default());
    let group = groups.map_or("null".into(), |groups| format!("'g' || id % {groups}"));
    database.execute(&format!(
        "select count(jobs.enqueue('task', json_build_object('id', id), group_name => {group}))
         from generate_series(1, {count}) id"
    ));
    rest(&database);
    let _reader = old_snapshot.then(|| hold_snapshot(&database));
    let counted = tally.clone();
    let app = Protobase::builder(pool(&database)).job(move |task: Task, _| {
        counted.add(task.id);
        Ok(())
    });
    let rate = drain(&app.build().unwrap(), &[tally], count);
    assert_eq!(database.value("select count(*) from jobs.jobs"), "0");
    rate
}

pub fn jobs(stage: &Stage) {
    let count = stage.scaled(200_000);
    let contenders = vec![
        contender("graphile-worker, tuned", || graphile_node_rate(stage, "best", count)),
        contender("graphile_worker crate, tuned", || graphile_rust_rate(stage, count)),
        contender("Protobase, defaults", || jobs_a_second(stage, count, None, false)),
        contender("Protobase, behind an old snapshot", || jobs_a_second(stage, count, None, true)),
        contender("graphile-worker, defaults, a twentieth of the jobs", || {
            graphile_node_rate(stage, "default", count / 20)
        }),
    ];
    table(&format!("{count} jobs"), "a second", &interleave(stage.rounds, contenders));
}

/// Each record's first event is a dead letter, with the others behind it, until all are retried.
fn held_events_a_second(stage: &Stage, count: usize, records: usize) -> f64 {
    static BROKEN: AtomicBool = AtomicBool::new(false);
    let (database, tally) = (stage.orders(records), Tally::default());
    let counted = tally.clone();
    let subscription = Subscription::on("held", Order::UPDATED).run(move |event, _| {
        if BROKEN.load(Relaxed) {
            return Err(Failure::permanent("broken").into());
        }
        counted.add(event.sequence as usize);
        Ok(())
    });
    let app = Protobase::builder(pool(&database)).subscribe(subscription).build().unwrap();
    database.execute(&format!(
        "do $$ begin for i in 1..{} loop update orders set total = total + 1; commit; end loop; end $$",
        count / records
    ));
    BROKEN.store(true, Relaxed);
    crate::stage::work_until_idle(&app);
    BROKEN.store(false, Relaxed);
    assert_eq!(app.operator().jobs().subscription("held").retry().unwrap(), records as u64);
    rest(&database);
    drain(&app, &[tally], count)
}

pub fn groups(stage: &Stage) {
    for (count, groups) in [(stage.scaled(3_000), 1), (stage.scaled(10_000), 500)] {
        let contenders = vec![
            contender("graphile-worker, named queues", || {
                graphile_node_groups(stage, count, groups)
            }),
            contender("Protobase, jobs", || jobs_a_second(stage, count, Some(groups), false)),
            contender("Protobase, events behind dead letters", || {
                held_events_a_second(stage, count, groups)
            }),
        ];
        let title = format!("{count} jobs in {groups} group(s)");
        table(&title, "a second", &interleave(stage.rounds, contenders));
    }
}
