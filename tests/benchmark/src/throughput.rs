//! Draining a backlog into handlers that only count.

use crate::model::Order;
use protobase::prelude::*;
use protobase::testing::TestDatabase;

use crate::peers::graphile_node_rate;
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
        app.subscribe(subscription.run(move |event, _| add(&tally, event)))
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

/// The other ways to take events in code, each with the same backlog.
pub fn targets(stage: &Stage) {
    let count = stage.scaled(20_000);
    let rate = |target: fn(Subscription<Event<Order>>, Tally) -> Subscription<Event<Order>>| {
        let (database, tally) = (stage.orders(count), Tally::default());
        let subscription = target(Subscription::on("count", Order::UPDATED), tally.clone());
        let app = Protobase::builder(crate::stage::pool(&database)).subscribe(subscription);
        let app = app.build().unwrap();
        update_orders(&database, count, 10);
        rest(&database);
        drain(&app, &[tally], count)
    };
    let contenders = vec![
        contender("`run`", || rate(|to, tally| to.run(move |event, _| add(&tally, event)))),
        contender("`run_batch`, 500 at most", || {
            rate(|to, tally| {
                to.run_batch(500, move |events, _| events.iter().try_for_each(|it| add(&tally, it)))
            })
        }),
        contender("`run_in_transaction`", || {
            rate(|to, tally| to.run_in_transaction(move |event, _, _| add(&tally, event)))
        }),
    ];
    table(&format!("{count} changes"), "a second", &interleave(stage.rounds, contenders));
}

fn add(tally: &Tally, event: &Event<Order>) -> Result<(), protobase::BoxError> {
    tally.add(event.record().id as usize);
    Ok(())
}
