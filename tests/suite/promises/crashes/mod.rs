//! Workers that die, and whose connections and servers fail.

mod application;
mod cluster;
mod failovers;
mod fleet;
mod pgbouncer;
mod progress;
mod proxy;
mod silence;
mod storm;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use protobase::testing::TestDatabase;
use protobase_tests::waiting::eventually;

use self::fleet::{Fleet, prepare};

fn subscribed(database: &TestDatabase) -> bool {
    database.value("select count(*) from jobs.leases where purpose <> 'worker'") == "3"
}

fn until_one_dead_letter_is_left(database: &TestDatabase, fleet: &mut Fleet) {
    let left = "select (select coalesce(max(last), 0) from changes.log) = all (select cursor from changes.subscriptions) \
                and (select array_agg(state::text) from jobs.jobs) is not distinct from '{dead}'";
    eventually("one dead letter is left", || {
        fleet.tend();
        std::thread::sleep(Duration::from_millis(50));
        database.value(left) == "true"
    });
    assert!(database.value("select payload from jobs.jobs").contains("poison"));
}

fn records(fleet: &Fleet) -> usize {
    fleet.arrivals().iter().map(|(id, ..)| *id).collect::<BTreeSet<_>>().len()
}

#[test]
fn an_event_that_kills_the_process_ends_as_the_only_dead_letter() {
    let database = prepare(TestDatabase::new());
    let mut fleet = Fleet::start(database.url(), 1, &["3000", "3"]);
    eventually("it has subscribed", || subscribed(&database));
    database.execute("insert into items select id, case id when 700 then 'poison' else 'north' end from generate_series(1, 1000) id");
    until_one_dead_letter_is_left(&database, &mut fleet);
    assert_eq!(records(&fleet), 1000);
    assert_eq!(database.value("select count(*) from ledger"), "1000");
}

#[test]
fn a_job_that_kills_the_process_uses_up_its_own_attempts_alone() {
    let database = prepare(TestDatabase::new());
    database.execute(
        "select jobs.enqueue('chore', json_build_object('id', id, 'shop', case id when 200 then 'poison' else 'north' end))
         from generate_series(1, 300) id",
    );
    let mut fleet = Fleet::start(database.url(), 1, &["3000", "3"]);
    until_one_dead_letter_is_left(&database, &mut fleet);
    assert_eq!(records(&fleet), 300);
    assert_eq!(fleet.arrivals().iter().filter(|(id, ..)| *id == 200).count(), 3);
}

#[test]
fn a_frozen_worker_is_replaced_when_its_lease_ends() {
    let database = prepare(TestDatabase::new());
    let mut frozen = Fleet::start(database.url(), 1, &["2000", "3"]);
    eventually("it has subscribed", || subscribed(&database));
    frozen.freeze(0, Instant::now());
    let successor = Fleet::start(database.url(), 1, &["2000", "3"]);
    database.execute("insert into items select generate_series(1, 10)");
    eventually("the successor delivers", || {
        records(&successor) == 10 && database.value("select count(*) from ledger") == "10"
    });

    frozen.tend();
    database.execute("update items set n = 1");
    eventually("both go on", || {
        database.value("select min(cursor) from changes.subscriptions") == "20"
    });
    assert_eq!(
        database.value("select (count(*), count(distinct event))::text from ledger"),
        "(20,20)"
    );
}
