mod backlogs;
mod changes;
mod failures;
mod large;
mod observing;
mod renames;
mod selecting;
mod startup;
mod tenants;
mod transactional;
mod workers;

use std::collections::BTreeMap;
use std::time::Duration;

use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{BoxError, Context, Worker};
use protobase_tests::items::{self, Item};
use protobase_tests::waiting::{Seen, eventually};

type States = Seen<(i32, i32)>;

fn all(name: &str) -> Subscription<Event<Item>> {
    Subscription::all(name)
}

fn note(seen: &States) -> impl Fn(&Event<Item>, &Context<'_>) -> Result<(), BoxError> + use<> {
    let seen = seen.clone();
    move |event, _| {
        seen.push(items::state(event));
        Ok(())
    }
}

pub fn quickly(attempts: u32) -> Retry {
    Retry::exponential(attempts, Duration::from_millis(5), Duration::from_millis(20))
}

fn start<E: 'static>(database: &TestDatabase, subscription: Subscription<E>) -> Worker {
    let app = Protobase::builder(database.pool()).resource::<Item>().subscribe(subscription);
    app.build().unwrap().start().unwrap()
}

#[track_caller]
pub fn settle(worker: &Worker) {
    eventually("the worker is idle", || worker.is_idle().unwrap());
}

/// Each record's values of `n`, in the order of arrival.
fn by_record(seen: &States) -> BTreeMap<i32, Vec<i32>> {
    let mut records = BTreeMap::<_, Vec<_>>::new();
    seen.all().into_iter().for_each(|(id, n)| records.entry(id).or_default().push(n));
    records
}

/// Creates records 1 to `records`, and raises each one's `n` to `updates`, a transaction a step.
fn count_up(database: &TestDatabase, records: i32, updates: i32) {
    let update = "begin; update items set n = n + 1; commit;".repeat(updates as usize);
    database.execute(&format!(
        "begin; insert into items select generate_series(1, {records}); commit; {update}"
    ));
}

fn counted_up(records: i32, updates: i32) -> BTreeMap<i32, Vec<i32>> {
    (1..=records).map(|id| (id, (0..=updates).collect())).collect()
}

pub fn job_states(database: &TestDatabase) -> Vec<String> {
    database.column("select state from jobs.jobs order by id")
}
