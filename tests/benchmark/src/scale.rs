//! Huge backlogs, and long runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use diesel::connection::SimpleConnection;

use crate::report::{percentile, seconds, table};
use crate::stage::{Stage, hold_snapshot, rest};
use crate::tally::Tally;
use crate::throughput::{counting_app, update_orders};

/// Since the last call, on Linux.
fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.unwrap().trim().parse::<f64>().unwrap() / 1024.0
}

pub fn memory(stage: &Stage) {
    println!(
        "\n| Backlog | first event, s | a second overall | slowest tenth | fastest tenth | peak MB |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let (huge, long) = (stage.scaled(2_000_000), stage.scaled(10_000_000));
    for (title, count, size) in
        [("one transaction", huge, huge), ("transactions of 10 rows", long, 10)]
    {
        let (database, tally) = (stage.orders(count), Tally::default());
        let app = counting_app(&database, std::slice::from_ref(&tally));
        database.execute("analyze orders");
        update_orders(&database, count, size);
        rest(&database);
        peak_megabytes();
        let _worker = app.start().unwrap();
        let first = seconds(|| tally.wait_for(1));
        let tenths =
            Vec::from_iter((1..=10).map(|tenth| seconds(|| tally.wait_for(count * tenth / 10))));
        tally.check(count);
        let overall = count as f64 / (first + tenths.iter().sum::<f64>());
        let rate = |percent| count as f64 / 10.0 / percentile(tenths.clone(), percent);
        let (slowest, fastest, peak) = (rate(99), rate(0), peak_megabytes());
        assert!(peak <= 256.0, "the worker took {peak} MB");
        println!(
            "| {count} changes in {title} | {first:.1} | {overall:.0} | {slowest:.0} | {fastest:.0} | {peak:.0} |"
        );
    }
}

/// Orders a second that two writers get inserted and delivered, in all and in the last fifth.
fn under_load(stage: &Stage, old_snapshot: bool) -> (f64, f64) {
    let (database, tally) = (stage.orders(0), Tally::default());
    let counted = tally.clone();
    let subscription =
        protobase::Subscription::on("count", crate::model::Order::CREATED).run(move |event, _| {
            counted.add(event.record().id as usize);
            Ok(())
        });
    let app = protobase::Protobase::builder(crate::stage::pool(&database))
        .subscribe(subscription)
        .build()
        .unwrap();
    let _reader = old_snapshot.then(|| hold_snapshot(&database));
    let (_worker, written, stop) =
        (app.start().unwrap(), AtomicUsize::new(0), AtomicBool::new(false));
    let write = || {
        let (mut conn, insert) = (database.connect(), crate::stage::insert_orders(10));
        while !stop.load(Relaxed) {
            conn.batch_execute(&insert).unwrap();
            written.fetch_add(10, Relaxed);
        }
    };
    let fifth = Duration::from_millis(stage.scaled(60_000) as u64);
    let counts = std::thread::scope(|scope| {
        scope.spawn(write);
        scope.spawn(write);
        let counts = [(); 5].map(|()| {
            std::thread::sleep(fifth);
            tally.count() as f64 / fifth.as_secs_f64()
        });
        stop.store(true, Relaxed);
        counts
    });
    tally.wait_for(written.load(Relaxed));
    tally.check(written.load(Relaxed));
    (counts[4] / 5.0, counts[4] - counts[3])
}

pub fn sustained(stage: &Stage) {
    let (free, pinned) = (under_load(stage, false), under_load(stage, true));
    let title = format!("{} s of writing at full speed", stage.scaled(300));
    let rows = [
        ("vacuum runs", free.0),
        ("an old snapshot stops vacuum", pinned.0),
        ("vacuum runs, last fifth", free.1),
        ("an old snapshot, last fifth", pinned.1),
    ];
    table(&title, "delivered a second", &rows);
}
