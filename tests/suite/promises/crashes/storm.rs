//! Three workers under constant writes and random faults.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, Ordering::SeqCst};
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::receiver::Receiver;
use protobase_tests::waiting::{Seen, eventually};

use super::cluster::{Cluster, Route, read_only_during};
use super::fleet::{Arrival, Fleet, arrival};
use crate::promises::quick_or_long;

const RECORDS: i32 = 40;
const LEASE: Duration = Duration::from_millis(700);
const ACCEPTS: u8 = 0;
const FAILS: u8 = 1;
const HANGS: u8 = 2;
/// Each failover adds this to the writers' counter, so a value tells which primary it was meant for.
const PER_PRIMARY: i32 = 10_000_000;

/// A commit may go unconfirmed or be lost with its server, so `written` says which ones count.
const TRACK_WRITES: &str = "create table written (line bigserial, id int, n int);
    create function track() returns trigger language plpgsql as
        'begin insert into written (id, n) values (new.id, new.n); return null; end';
    create trigger track after insert or update on items for each row execute function track()";

#[derive(Default)]
struct Writers {
    counter: AtomicI32,
    resting: AtomicBool,
    stop: AtomicBool,
}

impl Writers {
    /// Gives records values that no write had before, until told to stop.
    fn write(&self, url: &str, seed: u64) {
        let (mut random, mut conn) = (fastrand::Rng::with_seed(seed), None);
        while !self.stop.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(random.u64(10..quick_or_long(200, 60))));
            if self.resting.load(SeqCst) {
                continue;
            }
            let (first, n) = (random.i32(1..=RECORDS), self.counter.fetch_add(1, SeqCst) + 1);
            let sql = format!(
                "update items set n = {n} where id in \
                 (select id from items where id between {first} and {first} + 2 order by id for update)"
            );
            conn = conn.or_else(|| PgConnection::establish(url).ok());
            conn.take_if(|conn| conn.batch_execute(&sql).is_err());
        }
    }
}

fn receiver(mood: Arc<AtomicU8>, accepted: Seen<Arrival>) -> Receiver {
    Receiver::answering(move |request| match mood.load(SeqCst) {
        ACCEPTS => {
            let event = request.json();
            let record = &event["data"]["after"];
            accepted.push(arrival(&format!(
                "{} {} {} {}",
                record["id"],
                record["n"],
                event["id"].as_str().unwrap(),
                event["data"]["sequence"].as_str().unwrap()
            )));
            "200 OK".into()
        }
        mood => {
            std::thread::sleep(Duration::from_secs(if mood == HANGS { 2 } else { 0 }));
            "500 Oops".into()
        }
    })
}

/// Each record's values in the order of their first arrival, in which its sequences must rise.
fn first_arrivals(arrivals: impl Iterator<Item = Arrival>) -> BTreeMap<i32, Vec<i32>> {
    let (mut records, mut seen, mut last) =
        (BTreeMap::<_, Vec<_>>::new(), HashSet::new(), HashMap::new());
    for (id, n, _, sequence) in arrivals.filter(|(id, n, ..)| seen.insert((*id, *n))) {
        assert!(last.insert(id, sequence) < Some(sequence), "the sequence of {id} fell at {n}");
        records.entry(id).or_default().push(n);
    }
    records
}

/// Lost changes count too, since a receiver has seen their ids and sequences.
fn assert_nothing_is_reused(arrivals: &[Arrival], survives: impl Fn(&Arrival) -> bool) {
    let (mut by_id, mut by_sequence, mut ids) =
        <(HashMap<_, _>, HashMap<_, _>, HashMap<_, _>)>::default();
    for (id, n, event, sequence) in arrivals {
        assert_eq!(*by_id.entry(event).or_insert((id, n)), (id, n), "{event}");
        assert_eq!(*by_sequence.entry(sequence).or_insert((id, n)), (id, n), "{sequence}");
        assert_eq!(*ids.entry((id, n)).or_insert(event), event);
    }
    let mut highest_lost = BTreeMap::new();
    for (_, n, _, sequence) in arrivals.iter().filter(|arrival| !survives(arrival)) {
        let highest = highest_lost.entry(n / PER_PRIMARY).or_insert(0);
        *highest = *sequence.max(highest);
    }
    for (_, n, _, sequence) in arrivals {
        assert!(highest_lost.range(..n / PER_PRIMARY).all(|(_, lost)| lost < sequence), "{n}");
    }
}

/// What is left in the outbox, behind the cursors and in the jobs.
fn backlog(database: &TestDatabase) -> i64 {
    let left = "select (select count(*) from changes.outbox) + (select count(*) from jobs.jobs) \
                + (select sum(changes.count_between(cursor, (select max(last) from changes.log))) from changes.subscriptions)";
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

/// However slow the machine, the next faults must hit workers that are delivering. The writers rest
/// until every subscription has caught up, since events behind a retry leave one at a time, which
/// on a busy machine is slower than they come.
fn until_newer_writes_arrive(database: &TestDatabase, fleet: &mut Fleet, writers: &Writers) {
    let newest = writers.counter.load(SeqCst);
    let newer = format!("select count(*) > 20 from written where n > {newest}");
    eventually("writes go on", || {
        keep_tending(fleet, 1);
        database.value(&newer) == "true"
    });
    writers.resting.store(true, SeqCst);
    drain(database, fleet);
    assert!(fleet.arrivals().iter().filter(|(_, n, ..)| *n > newest).count() > 20);
    writers.resting.store(false, SeqCst);
}

fn keep_tending(fleet: &mut Fleet, steps: u8) {
    for _ in 0..steps {
        std::thread::sleep(Duration::from_millis(50));
        fleet.tend();
    }
}

/// The writes since the standby began to lag are delivered, and then lost.
fn fail_over(cluster: &mut Cluster, fleet: &mut Fleet, writers: &Writers) {
    cluster.let_standby_lag();
    until_newer_writes_arrive(&cluster.database, fleet, writers);
    // PgBouncer's PAUSE waits for every transaction to end.
    fleet.thaw_all();
    cluster.address().resume();
    cluster.fail_over();
    writers.counter.fetch_add(PER_PRIMARY, SeqCst);
    cluster.add_standby();
}

fn nothing_is_lost_or_reordered_and_transactions_happen_once(route: Route) {
    let durable = quick_or_long("off", "on");
    let mut cluster = Cluster::start(route, &[("fsync", durable), ("full_page_writes", durable)]);
    cluster.database.execute(TRACK_WRITES);
    let (mood, accepted, writers) =
        (Arc::new(AtomicU8::new(ACCEPTS)), Seen::default(), Arc::<Writers>::default());
    let hook = receiver(mood.clone(), accepted.clone());
    let mut fleet =
        Fleet::start(&cluster.url(), 3, &[&LEASE.as_millis().to_string(), "100000", &hook.url()]);
    eventually("they have subscribed", || {
        fleet.tend();
        cluster.database.value("select count(*) from changes.subscriptions") == "3"
    });
    cluster.database.execute(&format!("insert into items select generate_series(1, {RECORDS})"));
    let writing = [1, 2].map(|seed| {
        let (url, writers) = (cluster.database.url().to_owned(), writers.clone());
        std::thread::spawn(move || writers.write(&url, seed))
    });

    let mut random = fastrand::Rng::with_seed(route as u64);
    // Every kind of fault comes in each round of sixteen.
    let mut kinds: [u8; 16] = std::array::from_fn(|kind| kind as u8);
    for _ in 0..quick_or_long(1, 21) {
        random.shuffle(&mut kinds);
        for kind in kinds {
            match kind {
                0..=2 => fleet.kill(random.usize(..3)),
                3 | 4 => fleet.freeze(random.usize(..3), Instant::now() + LEASE * 2),
                5 | 6 => cluster.database.execute(
                    "select pg_terminate_backend(pid) from pg_stat_activity \
                     where datname = current_database() and pid <> pg_backend_pid() and random() < 0.5",
                ),
                7 => cluster.primary.restart(),
                8 | 9 => fleet.abort_a_handler(),
                10 => mood.store(FAILS, SeqCst),
                11 => mood.store(HANGS, SeqCst),
                12 | 13 => cluster.address().silence(|| random.bool()),
                14 => read_only_during(&cluster.primary, &cluster.database, || {
                    keep_tending(&mut fleet, 15);
                }),
                _ => fail_over(&mut cluster, &mut fleet, &writers),
            }
            keep_tending(&mut fleet, random.u8(1..10));
            mood.store(ACCEPTS, SeqCst);
        }
        until_newer_writes_arrive(&cluster.database, &mut fleet, &writers);
        // What the silent connections held back arrives now, long after it was given up.
        cluster.address().resume();
    }
    writers.stop.store(true, SeqCst);
    writing.into_iter().for_each(|writer| writer.join().unwrap());
    let database = &cluster.database;
    println!("{route:?}: the faults left a backlog of {}", backlog(database));
    drain(database, &mut fleet);

    let rows = |query| Vec::from_iter(database.column(query).iter().map(|line| arrival(line)));
    let written = rows("select concat_ws(' ', id, n, '-', line) from written order by line");
    let surviving = HashSet::<_>::from_iter(written.iter().map(|(id, n, ..)| (*id, *n)));
    let survives = |(id, n, ..): &Arrival| surviving.contains(&(*id, *n));
    let expected = first_arrivals(written.into_iter());
    let ledger = rows("select concat_ws(' ', id, n, event, sequence) from ledger order by line");
    let history = rows(
        "select concat_ws(' ', after::json -> 'id', after::json -> 'n', '-', sequence) \
         from changes.history order by sequence",
    );
    let (code, hook) = (fleet.arrivals(), accepted.all());
    let lost = code.iter().filter(|arrival| !survives(arrival)).count();
    println!(
        "{route:?}: {} changes; {} calls, {lost} for lost writes",
        surviving.len(),
        code.len()
    );
    assert!(lost > 0, "the standby did not lag");
    assert_eq!((ledger.len(), history.len()), (surviving.len(), surviving.len()));
    assert_nothing_is_reused(&[&ledger[..], &code, &hook].concat(), survives);
    for (what, arrivals) in
        [("history", history), ("ledger", ledger), ("code", code), ("hook", hook)]
    {
        assert_eq!(first_arrivals(arrivals.into_iter().filter(survives)), expected, "{what}");
    }
}

#[test]
fn promises_hold_at_one_address() {
    nothing_is_lost_or_reordered_and_transactions_happen_once(Route::Direct);
}

#[test]
fn promises_hold_with_two_hosts_in_the_url() {
    nothing_is_lost_or_reordered_and_transactions_happen_once(Route::MultiHost);
}

#[test]
fn promises_hold_through_pgbouncer() {
    nothing_is_lost_or_reordered_and_transactions_happen_once(Route::PgBouncer);
}
