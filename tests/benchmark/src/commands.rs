//! The CLI and history's typed reads, on a database with much of everything.

use std::process::{Command, Stdio};

use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{Timestamp, history::History};
use shop::Order;

use crate::report::{percentile, seconds};
use crate::stage::{Stage, pool, rest, work_until_idle};
use crate::tally::Tally;

/// Five changes of each order, and one hot record, by ten actors.
fn write_history(database: &TestDatabase, orders: usize) {
    database.execute(&format!(
        "do $$ begin for round in 1..5 loop for low in 1..{orders} by 10 loop
           perform set_config('synchronous_commit', 'off', true), set_config('changes.actor', json_build_object('id', 'u_' || low / 10 % 10)::text, true);
           update orders set total = total + 1 where id between low and low + 9;
           update orders set notes = round || ' ' || low where id = 1;
           commit;
         end loop; end loop; end $$"
    ));
}

fn row(title: &str, took: f64) {
    println!("| {title} | {:.1} |", took * 1e3);
}

fn time_reads(app: &Protobase, midway: Timestamp) {
    let page = |title, read: History<Change<Order>>, entries| {
        let load = |_| seconds(|| assert_eq!(read.load().unwrap().entries.len(), entries));
        row(title, percentile((0..21).map(load).collect(), 50));
    };
    let history = || app.history::<Order>();
    page("`history().record(..)`, 5 entries", history().record(&70), 5);
    page("`history().record(..)`, a page of the hot record", history().record(&1), 100);
    page("`history().actor(..)`, a page", history().actor("u_3"), 100);
    page("`history().until(..)`, a page", history().until(midway), 100);
    page("the hot record and an actor who never wrote", history().record(&1).actor("none"), 0);
    let as_of = |_| seconds(|| assert!(history().as_of(&1, midway).unwrap().record().is_some()));
    row("`history().as_of(..)`, the hot record", percentile((0..21).map(as_of).collect(), 50));
}

fn time_command(database: &TestDatabase, arguments: &str) {
    let mut command =
        Command::new(std::env::current_exe().unwrap().with_file_name("cargo-protobase"));
    command.args(arguments.split(' ')).env("DATABASE_URL", database.url()).stdout(Stdio::null());
    let took = seconds(|| {
        let output = command.output().unwrap();
        // That there is no worker is the exit code of `status`.
        let succeeded =
            output.status.success() || arguments == "status" && output.stderr.is_empty();
        assert!(succeeded, "{}", String::from_utf8_lossy(&output.stderr));
    });
    row(&format!("`{arguments}`"), took);
}

pub fn run(stage: &Stage) {
    let orders = stage.scaled(200_000);
    let (database, tally) = (stage.orders(orders), Tally::default());
    database.install::<Order>();
    let counted = tally.clone();
    let subscription = Subscription::<Event<Order>>::all("search").run(move |event, _| {
        if event.operation == Operation::Snapshot {
            counted.add(event.record().id as usize);
        }
        Ok(())
    });
    let app = Protobase::builder(pool(&database)).subscribe(subscription).build().unwrap();
    database.execute("analyze orders");
    let began = Timestamp::now();
    write_history(&database, orders);
    let midway = began + began.duration_until(Timestamp::now()) / 2;
    work_until_idle(&app);
    rest(&database);
    let changes = database.value("select count(*) from changes.history");
    println!("\n| {changes} changes in history and in the log; {orders} rows | ms |\n|---|--:|");
    time_reads(&app, midway);

    let worker = app.start().unwrap();
    time_command(&database, "backfill orders --subscription search");
    tally.wait_for(orders);
    tally.check(orders);
    time_command(&database, "backfill orders --history");
    worker.shutdown();

    println!("| *With as many dead letters and outbox rows as rows, and no worker* | |");
    database.execute(&format!(
        "update orders set total = total + 1;
         select count(jobs.enqueue('task')) from generate_series(1, {orders});
         update jobs.jobs set state = 'dead', last_error = 'no'"
    ));
    rest(&database);
    for arguments in [
        "status",
        "history orders 1",
        "history orders 70 --as-of 1s",
        "tail --since 1d --no-follow --json",
        "tail orders 70 --since 1d --no-follow",
        "jobs list --state dead",
        "jobs show 7",
        "jobs retry --all",
        "jobs discard --state waiting --yes",
        "subscriptions pause search",
        "subscriptions resume search",
        "subscriptions replay search --from 1d --yes",
        "erase orders 70 --yes",
        "erase --actor u_3 --yes",
        "subscriptions forget search --yes",
    ] {
        time_command(&database, arguments);
    }
}
