//! From a write to its handler.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use crate::model::Order;
use diesel::prelude::*;
use protobase::Worker;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use shop::NewOrder;
use shop::schema::orders;

use crate::peers::graphile_node;
use crate::report::{contender, interleave, percentile, table};
use crate::stage::Stage;

struct Watched {
    _worker: Worker,
    app: Protobase,
    /// Each order's id, and when its handler ran.
    arrivals: Receiver<(i32, Instant)>,
    database: TestDatabase,
}

fn watch(stage: &Stage) -> Watched {
    let (database, (arrive, arrivals)) = (stage.orders(0), channel());
    let subscription = Subscription::on("timer", Order::CREATED)
        .run(move |event, _| Ok(arrive.send((event.record().id, Instant::now()))?));
    let app =
        Protobase::builder(crate::stage::pool(&database)).subscribe(subscription).build().unwrap();
    let worker = app.start().unwrap();
    std::thread::sleep(Duration::from_millis(500));
    Watched { _worker: worker, app, arrivals, database }
}

pub fn new_order() -> NewOrder<'static> {
    NewOrder { number: "A-1", total: 10.into(), notes: None }
}

fn milliseconds(from: Instant, to: Instant) -> f64 {
    to.saturating_duration_since(from).as_secs_f64() * 1e3
}

pub fn own_writes(stage: &Stage) {
    let count = 200;
    let ours = || {
        let watched = watch(stage);
        let mut db = watched.app.db().unwrap().acting_as(Actor::with_id("u_42"));
        let time = |_| {
            std::thread::sleep(Duration::from_millis(20));
            let began = Instant::now();
            let _: Order = db.create(new_order()).unwrap();
            milliseconds(began, watched.arrivals.recv().unwrap().1)
        };
        percentile((0..count).map(time).collect(), 50)
    };
    let contenders = vec![
        contender("Protobase, `db.create`", ours),
        contender("graphile-worker, defaults, `addJob`", || {
            percentile(graphile_node(stage, "latency", "default", count), 50)
        }),
        contender("graphile-worker, tuned", || {
            percentile(graphile_node(stage, "latency", "best", count), 50)
        }),
    ];
    table(
        "Start of a write to its handler, idle worker",
        "median ms",
        &interleave(stage.rounds, contenders),
    );
}

/// The 99th percentile, from each commit.
fn delay(stage: &Stage, count: u32, gap: Duration) -> f64 {
    let watched = watch(stage);
    let (mut conn, began) = (watched.database.connect(), Instant::now());
    let write = |place| {
        std::thread::sleep((began + gap * place).saturating_duration_since(Instant::now()));
        diesel::insert_into(orders::table).values(new_order()).execute(&mut conn).unwrap();
        Instant::now()
    };
    let commits: Vec<Instant> = (0..count).map(write).collect();
    assert!(began.elapsed() < (gap * count).mul_f64(1.1), "the writer fell behind");
    let arrivals = watched.arrivals.iter().take(commits.len());
    percentile(
        arrivals.map(|(id, arrived)| milliseconds(commits[id as usize - 1], arrived)).collect(),
        99,
    )
}

pub fn other_writers(stage: &Stage) {
    let contenders = vec![
        contender("from idle", || delay(stage, 100, Duration::from_micros(313_700))),
        contender("at 1,000 writes a second", || delay(stage, 10_000, Duration::from_millis(1))),
    ];
    table(
        "Another writer's commit to the handler",
        "p99 ms",
        &interleave(stage.rounds.min(3), contenders),
    );
}
