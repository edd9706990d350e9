//! Three workers under constant writes and random faults.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::testing::{TestDatabase, TestServer};
use protobase_tests::receiver::Receiver;
use protobase_tests::waiting::{Seen, eventually};

use super::fleet::{Arrival, Fleet, arrival, prepare};
use crate::promises::quick_or_long;

const RECORDS: i32 = 40;
const LEASE: Duration = Duration::from_millis(700);
const ACCEPTS: u8 = 0;
const FAILS: u8 = 1;
const HANGS: u8 = 2;

/// Raises counters until told to stop. A commit may go unconfirmed, so the table says what happened.
fn write(url: &str, seed: u64, stop: &AtomicBool) {
    let (mut random, mut conn) = (fastrand::Rng::with_seed(seed), None);
    while !stop.load(SeqCst) {
        let first = random.i32(1..=RECORDS);
        let sql = format!(
            "update items set n = n + 1 where id in \
             (select id from items where id between {first} and {first} + 2 order by id for update)"
        );
        conn = conn.or_else(|| PgConnection::establish(url).ok());
        conn.take_if(|conn| conn.batch_execute(&sql).is_err());
        std::thread::sleep(Duration::from_millis(random.u64(10..60)));
    }
}

fn receiver(mood: Arc<AtomicU8>, accepted: Seen<Arrival>) -> Receiver {
    Receiver::answering(move |request| match mood.load(SeqCst) {
        ACCEPTS => {
            let event = request.json();
            let record = &event["data"]["after"];
            accepted.push(arrival(&format!(
                "{} {} {}",
                record["id"],
                record["n"],
                event["id"].as_str().unwrap()
            )));
            "200 OK".into()
        }
        mood => {
            std::thread::sleep(Duration::from_secs(if mood == HANGS { 2 } else { 0 }));
            "500 Oops".into()
        }
    })
}

/// Each record's values in the order of their first arrival. A repeat must have the same id.
fn first_arrivals(
    arrivals: Vec<Arrival>,
    ids: &mut HashMap<(i32, i32), String>,
) -> BTreeMap<i32, Vec<i32>> {
    let mut records = BTreeMap::<_, Vec<_>>::new();
    for (id, n, event) in arrivals {
        assert_eq!(*ids.entry((id, n)).or_insert(event.clone()), event);
        let values = records.entry(id).or_default();
        if !values.contains(&n) {
            values.push(n);
        }
    }
    records
}

/// What is left in the outbox, behind the cursors and in the jobs.
fn backlog(database: &TestDatabase) -> i64 {
    let left = "select (select count(*) from changes.outbox) + (select count(*) from jobs.jobs) \
                + (select sum((select max(last) from changes.log) - cursor) from changes.subscriptions)";
    database.value(left).parse().unwrap()
}

/// A long storm leaves a long backlog, so this waits for as long as it shrinks.
fn drain(database: &TestDatabase, fleet: &mut Fleet) {
    let (mut least, mut shrank_at) = (i64::MAX, Instant::now());
    while least > 0 {
        fleet.tend();
        std::thread::sleep(Duration::from_millis(200));
        let left = backlog(database);
        if left < least {
            (least, shrank_at) = (left, Instant::now());
        }
        let stuck = || {
            database.column(
            "select (kind, state, suspect, count(*), max(attempts), max(last_error))::text from jobs.jobs group by kind, state, suspect \
             union all select s::text from changes.subscriptions s union all select l::text from jobs.leases l",
        )
        };
        assert!(shrank_at.elapsed() < Duration::from_secs(60), "{left} are stuck: {:#?}", stuck());
    }
}

#[test]
fn nothing_is_lost_or_reordered_and_transactions_happen_once() {
    let server = TestServer::with_settings(&[("fsync", "on"), ("full_page_writes", "on")]);
    let database = prepare(server.database());
    let (mood, accepted, stop) =
        (Arc::new(AtomicU8::new(ACCEPTS)), Seen::default(), Arc::new(AtomicBool::new(false)));
    let hook = receiver(mood.clone(), accepted.clone());
    let mut fleet =
        Fleet::start(&database, 3, &[&LEASE.as_millis().to_string(), "100000", &hook.url()]);
    eventually("they have subscribed", || {
        database.value("select count(*) from changes.subscriptions") == "3"
    });
    database.execute(&format!("insert into items select generate_series(1, {RECORDS})"));
    let writers = [1, 2].map(|seed| {
        let (url, stop) = (database.url().to_owned(), stop.clone());
        std::thread::spawn(move || write(&url, seed, &stop))
    });

    let mut random = fastrand::Rng::with_seed(3);
    // Every kind of fault comes in each round of twelve.
    let mut kinds: [u8; 12] = std::array::from_fn(|kind| kind as u8);
    for _ in 0..quick_or_long(3, 84) {
        random.shuffle(&mut kinds);
        for kind in kinds {
            match kind {
                0..=2 => fleet.kill(random.usize(..3)),
                3 | 4 => fleet.freeze(random.usize(..3), Instant::now() + LEASE * 2),
                5 | 6 => database.execute(
                    "select pg_terminate_backend(pid) from pg_stat_activity \
                     where datname = current_database() and pid <> pg_backend_pid() and random() < 0.5",
                ),
                7 => server.restart(),
                8 | 9 => fleet.abort_a_handler(),
                10 => mood.store(FAILS, SeqCst),
                _ => mood.store(HANGS, SeqCst),
            }
            for _ in 0..random.u8(1..10) {
                std::thread::sleep(Duration::from_millis(50));
                fleet.tend();
            }
            mood.store(ACCEPTS, SeqCst);
        }
        // However slow the machine, the next faults must hit workers that are delivering.
        let delivered = fleet.arrivals().len();
        eventually("delivery goes on", || {
            fleet.tend();
            fleet.arrivals().len() > delivered + 20
        });
    }
    let during_the_storm = fleet.arrivals().len();
    stop.store(true, SeqCst);
    writers.into_iter().for_each(|writer| writer.join().unwrap());
    println!("the faults left a backlog of {}", backlog(&database));
    drain(&database, &mut fleet);

    let rows = |query| Vec::from_iter(database.column(query).iter().map(|line| arrival(line)));
    let table = rows("select concat_ws(' ', id, n, '-') from items");
    let expected =
        BTreeMap::from_iter(table.into_iter().map(|(id, n, _)| (id, Vec::from_iter(0..=n))));
    let changes = expected.values().map(Vec::len).sum::<usize>();
    let ledger = rows("select concat_ws(' ', id, n, event) from ledger order by line");
    let history = rows(
        "select format('%s %s evt_%s_%sd', after::json -> 'id', after::json -> 'n', sequence, operation) \
         from changes.history order by sequence",
    );
    println!(
        "{changes} changes; {} calls of the handler, {during_the_storm} of them during the faults",
        fleet.arrivals().len()
    );
    assert_eq!((ledger.len(), history.len()), (changes, changes));
    let ids = &mut HashMap::new();
    for (what, arrivals) in [
        ("history", history),
        ("ledger", ledger),
        ("code", fleet.arrivals()),
        ("hook", accepted.all()),
    ] {
        assert_eq!(first_arrivals(arrivals, ids), expected, "{what}");
    }
}
