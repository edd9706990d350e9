//! Draining a backlog into handlers that only count.

use crate::model::Order;
use protobase::prelude::*;
use protobase::testing::TestDatabase;

use crate::peers::{graphile_node_rate, graphile_rust_rate};
use crate::report::{contender, interleave, table};
use crate::stage::{Stage, rest};
use crate::tally::{Tally, drain};

/// Updates orders 1 to `count`, `size` in each transaction.
pub fn update_orders(database: &TestDatabase, count: usize, size: usize) {
    database.execute(&format!(
        "do $$ begin for low in 1..{count} by {size} loop
           perform set_config('synchronous_commit', 'off', true);
           update orders set total = total + 1 where id between low and low + {size} - 1;
           commit;
         end loop; end $$"
    ));
}

/// With a subscription for each tally, which adds up the ids of updated orders.
pub fn counting_app(database: &TestDatabase, tallies: &[Tally]) -> Protobase {
    let subscribe = |app: protobase::Builder, (place, tally): (usize, Tally)| {
        let subscription = Subscription::<Event<Order>>::all(format!("count-{place}"));
        app.subscribe(subscription.run(move |event, _| {
            tally.add(event.record().id as usize);
            Ok(())
        }))
    };
    tallies
        .iter()
        .cloned()
        .enumerate()
        .fold(Protobase::builder(crate::stage::pool(database)), subscribe)
        .build()
        .unwrap()
}

fn changes_a_second(stage: &Stage, size: usize, history: bool, subscriptions: usize) -> f64 {
    let count = stage.scaled(200_000);
    let database = stage.orders(count);
    if history {
        database.install::<shop::Order>();
    }
    let tallies = Vec::from_iter((0..subscriptions).map(|_| Tally::default()));
    let app = counting_app(&database, &tallies);
    database.execute("analyze orders");
    update_orders(&database, count, size);
    rest(&database);
    let rate = drain(&app, &tallies, count);
    assert_eq!(
        database.value("select count(*) from changes.history"),
        (count * usize::from(history)).to_string()
    );
    rate
}

pub fn events(stage: &Stage) {
    let count = stage.scaled(200_000);
    let contenders = vec![
        contender("graphile-worker, tuned (jobs)", || graphile_node_rate(stage, "best", count)),
        contender("Protobase, transactions of 1 row", || changes_a_second(stage, 1, false, 1)),
        contender("Protobase, transactions of 10 rows", || changes_a_second(stage, 10, false, 1)),
        contender("Protobase, two transactions", || changes_a_second(stage, count / 2, false, 1)),
    ];
    table(
        &format!("{count} changes to a typed handler"),
        "a second",
        &interleave(stage.rounds, contenders),
    );
}

pub fn fan_out(stage: &Stage) {
    let contenders = vec![
        contender("one subscription", || changes_a_second(stage, 10, false, 1)),
        contender("with history", || changes_a_second(stage, 10, true, 1)),
        contender("ten subscriptions", || changes_a_second(stage, 10, false, 10)),
    ];
    table(
        "The same in transactions of 10 rows",
        "changes a second",
        &interleave(stage.rounds, contenders),
    );
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Task {
    id: usize,
}

impl Job for Task {
    const KIND: &'static str = "task";
}

fn jobs_a_second(stage: &Stage, count: usize) -> f64 {
    let (database, tally) = (stage.orders(0), Tally::default());
    database.execute(&format!(
        "select count(jobs.enqueue('task', json_build_object('id', id))) from generate_series(1, {count}) id"
    ));
    rest(&database);
    let counted = tally.clone();
    let app = Protobase::builder(crate::stage::pool(&database)).job(move |task: Task, _| {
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
        contender("Protobase, defaults", || jobs_a_second(stage, count)),
        contender("graphile-worker, defaults, a twentieth of the jobs", || {
            graphile_node_rate(stage, "default", count / 20)
        }),
    ];
    table(&format!("{count} jobs"), "a second", &interleave(stage.rounds, contenders));
}
