//! Random concurrent transactions while the table's schema changes, between them and within them.
//!
//! The first build's handler fails every event, so all of them wait through every change. The last
//! build must then get each record's changes in order, in its own shape, and find them in history.

mod schema;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use protobase::operate::Erasure;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::waiting::{Seen, eventually};
use serde_json::{Value, json};

use self::schema::{Schema, TABLE, UID_OFFSET, first, last};
use self::writer::{Step, Writer};
use super::statements::SHARDS;
use crate::delivery::settle;
use crate::promises::quick_or_long;

/// A change's record id, whether it is filed under the new key, and what it did.
type Found = (i64, bool, Step);

fn step_of(change: &Change<last::Thing>) -> Step {
    let show = |it: &last::ThingRecord| {
        let stage = format!("{:?}", it.stage).to_lowercase();
        json!({"id": it.id, "title": it.title, "nick": it.nick, "level": it.level, "stage": stage, "rank": it.rank})
    };
    let step =
        Step { before: change.before.as_ref().map(show), after: change.after.as_ref().map(show) };
    if let (Some(Value::Object(before)), Some(after)) = (&step.before, &step.after) {
        for field in before.keys().filter(|field| before[*field] != after[field]) {
            assert!(change.changed.contains(field), "`changed` lacks {field}: {change:?}");
        }
    }
    step
}

/// Each record's steps: those of rows that were deleted under the former key, and then the others.
/// A step that only a change of type makes visible is left out.
fn by_record(mut found: Vec<Found>) -> BTreeMap<i64, Vec<Step>> {
    found.sort_by_key(|(_, has_uid, _)| *has_uid);
    let mut records = BTreeMap::<_, Vec<_>>::new();
    for (id, _, step) in found.into_iter().filter(|(.., step)| step.before != step.after) {
        records.entry(id).or_default().push(step);
    }
    records
}

fn subscription<R: Resource>() -> Subscription<Event<R>> {
    let hour = Duration::from_secs(3600);
    Subscription::<Event<R>>::all("model").retry(Retry::exponential(9, hour, hour))
}

/// Writes through every change of schema, and returns what happened to each record.
fn evolve(database: &TestDatabase, seed: u64) -> BTreeMap<i64, Vec<Step>> {
    let schema = Mutex::new(Schema::new(seed, seed % 4 >= 2));
    database.execute(TABLE);
    schema.lock().unwrap().migrate(&mut database.connect());
    let failing = subscription::<first::Thing>().run(|_, _| Err("not yet".into()));
    let old = Protobase::builder(database.pool()).subscribe(failing).build().unwrap();
    // Without a worker, everything is still in the outbox when the key changes.
    let worker = seed.is_multiple_of(2).then(|| old.start().unwrap());
    let expected = Seen::default();
    std::thread::scope(|scope| {
        for place in 0..3 {
            let random = fastrand::Rng::with_seed(seed * 3 + place);
            let (conn, schema, expected) = (database.connect(), &schema, expected.clone());
            let mut writer = Writer { conn, random, schema, expected };
            scope.spawn(move || {
                while !schema.lock().unwrap().is_final() {
                    writer.transact();
                }
                (0..5).for_each(|_| writer.transact());
            });
        }
    });
    worker.into_iter().for_each(|worker| worker.shutdown());
    assert!(expected.count() > 50, "seed {seed} wrote too little to show anything");
    by_record(expected.all().into_iter().map(|(id, step)| (id, true, step)).collect())
}

fn check(seed: u64) {
    let database = TestDatabase::new();
    let expected = evolve(&database, seed);

    let delivered = Seen::<Found>::default();
    let (noted, arrived) = (delivered.clone(), Mutex::new(BTreeSet::new()));
    let noting = subscription::<last::Thing>().run(move |event, _| {
        let (id, key) = (event.record().id, event.as_any().key());
        let has_uid = key == json!({"uid": id + UID_OFFSET});
        assert!(if has_uid { key["uid"] == event.record().uid } else { key == json!({"id": id}) });
        // Delivery is at least once, and the order is that of first arrival.
        if arrived.lock().unwrap().insert((event.id(), event.sequence)) {
            noted.push((id.into(), has_uid, step_of(event)));
        }
        Ok(())
    });
    let app = Protobase::builder(database.pool()).subscribe(noting).build().unwrap();
    settle(&app.start().unwrap());
    // Only their groups keep the retries in order.
    database.execute(
        "update jobs.jobs set run_at = now() - random() * interval '1h', last_error = null",
    );
    let worker = app.start().unwrap();
    eventually("the retries are delivered", || {
        let errors =
            database.column("select last_error from jobs.jobs where last_error is not null");
        assert_eq!(errors, [""; 0], "seed {seed}");
        database.value("select count(*) from jobs.jobs") == "0"
    });
    settle(&worker);
    worker.shutdown();
    assert_eq!(by_record(delivered.all()), expected, "events of seed {seed}");

    let everything = app.history::<last::Thing>().limit(10_000).load().unwrap().entries;
    let typed =
        BTreeMap::from_iter(everything.iter().map(|entry| (entry.sequence, step_of(entry))));
    let keys = |id: i32| [(format!("id={id}"), false), (format!("uid={}", id + UID_OFFSET), true)];
    let mut history = Vec::new();
    for id in 0..SHARDS * 10 {
        for (key, has_uid) in keys(id).into_iter().filter(|_| expected.contains_key(&id.into())) {
            let page = app.operator().history().record("things", &[&key]).limit(10_000).load();
            let Ok(page) = page else {
                assert!(!has_uid, "{page:?}");
                continue;
            };
            assert!(has_uid || page.entries[0].after.is_none(), "seed {seed}: {key} is not gone");
            let steps = page.entries.iter().rev().map(|entry| typed[&entry.sequence].clone());
            history.extend(steps.map(|step| (id.into(), has_uid, step)));
            if id % 10 == 0 {
                app.operator().erase(&Erasure::record("things", &[key])).unwrap();
            }
        }
    }
    assert_eq!(by_record(history), expected, "history of seed {seed}");
    let stored = "select entries from changes.log union all select concat(before, after) from changes.history";
    let stored = database.column(stored).concat();
    for id in expected.keys() {
        let is_stored = stored.contains(&format!(r#"{{"id":{id},"#));
        assert_eq!(is_stored, id % 10 != 0, "seed {seed}: record {id} after erasing");
    }
}

#[test]
fn events_and_history_match_the_table_through_changes_of_schema() {
    (0..quick_or_long(4, 48)).for_each(check);
}
