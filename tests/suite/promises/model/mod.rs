//! Random concurrent transactions against an oracle that knows only the table.

mod evolving;
mod oracle;
mod statements;
mod tenants;
mod writer;

use std::collections::BTreeMap;

use diesel::prelude::*;
use protobase::__private::{Descriptor, Schemas, install};
use protobase::prelude::*;
use protobase::testing::{TestDatabase, TestWorker};
use protobase_tests::waiting::Seen;

use self::oracle::Expected;
use self::statements::{SHARDS, Statements};
use self::writer::Writer;
use super::quick_or_long;

diesel::table! {
    things (id) {
        id -> Int4,
        n -> Int4,
        name -> Nullable<Text>,
        gone -> Bool,
        owner -> Nullable<Int4>,
        secret -> Nullable<Int4>,
        backup -> Nullable<Int4>,
        ballast -> Text,
    }
}

#[derive(Queryable, Resource)]
#[diesel(table_name = things)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
struct Thing {
    id: i32,
    n: i32,
    name: Option<String>,
    #[resource(soft_delete)]
    gone: bool,
    owner: Option<i32>,
    #[resource(sensitive)]
    secret: Option<i32>,
    #[resource(sensitive)]
    backup: Option<i32>,
    ballast: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Statements,
    Rows,
    Partitions,
}

fn database(form: Form, ballast: usize) -> TestDatabase {
    let partition = |shard| {
        format!(
            "; create table things_{shard} partition of things for values from ({shard}0) to ({shard}9)"
        )
    };
    let partitions =
        format!("partition by range (id) {}", String::from_iter((0..SHARDS).map(partition)));
    let tables = include_str!("tables.sql").replace("{ballast}", &ballast.to_string());
    let database = TestDatabase::new();
    database.execute(
        &tables.replace("{partitioning}", if form == Form::Partitions { &partitions } else { "" }),
    );
    let descriptor = Descriptor { row_triggers: form == Form::Rows, ..Thing::descriptor().clone() };
    install(&mut database.connect(), &Schemas::default(), &[descriptor], None).unwrap();
    database
}

fn by_record(changes: impl IntoIterator<Item = (i64, Expected)>) -> BTreeMap<i64, Vec<Expected>> {
    let mut records = BTreeMap::<_, Vec<_>>::new();
    changes.into_iter().for_each(|(key, change)| records.entry(key).or_default().push(change));
    records
}

fn compare(
    what: &str,
    found: &BTreeMap<i64, Vec<Expected>>,
    expected: &BTreeMap<i64, Vec<Expected>>,
) {
    for (key, (found, expected)) in
        expected.iter().filter_map(|(key, it)| Some((key, (found.get(key)?, it))))
    {
        for place in 0..found.len().max(expected.len()) {
            assert_eq!(
                found.get(place),
                expected.get(place),
                "{what}: change {place} of record {key}"
            );
        }
    }
    assert!(found.keys().eq(expected.keys()), "{what}: other records changed");
}

fn check(form: Form, seed: u64) {
    // With a backlog of wide rows, batches are planned and cut every few transactions.
    let (backlog, gaps) = (seed % 2 == 1, seed % 4 >= 2);
    let database = database(form, if backlog { 8000 } else { 0 });
    let (expected, delivered) = (Seen::default(), Seen::default());
    let noted = delivered.clone();
    let subscription = Subscription::<Event<Thing>>::all("model").run(move |event, _| {
        noted.push(Expected::of(event));
        Ok(())
    });
    let app = Protobase::builder(database.pool()).subscribe(subscription).build().unwrap();
    let live = (!backlog).then(|| TestWorker::of(&app));

    let has_merge =
        database.value("select current_setting('server_version_num')::int >= 150000") == "true";
    std::thread::scope(|scope| {
        for place in 0..4 {
            let random = fastrand::Rng::with_seed(seed * 4 + place);
            let statements =
                Statements { random, has_merge, partitioned: form == Form::Partitions };
            let mut writer =
                Writer { conn: database.connect(), statements, gaps, expected: expected.clone() };
            scope.spawn(move || (0..quick_or_long(25, 100)).for_each(|_| writer.transact()));
        }
    });
    live.unwrap_or_else(|| TestWorker::of(&app)).run_until_idle();

    assert!(expected.count() > 100, "seed {seed} wrote too little to show anything");
    let (expected, delivered) = (by_record(expected.all()), by_record(delivered.all()));
    compare(&format!("events of seed {seed}"), &delivered, &expected);
    let history = app.history::<Thing>().limit(10_000).load().unwrap().entries;
    let mut history =
        Vec::from_iter(history.iter().map(|entry| (entry.sequence, Expected::of(entry))));
    history.sort_by_key(|(sequence, _)| *sequence);
    compare(
        &format!("history of seed {seed}"),
        &by_record(history.into_iter().map(|(_, it)| it)),
        &expected,
    );

    if !gaps {
        let replay = |(key, changes): (&i64, &Vec<Expected>)| {
            let row = changes.iter().fold(None, |row, change| {
                assert_eq!(change.before, row, "seed {seed}: record {key} skips a state");
                change.after.clone()
            });
            Some((*key, row?))
        };
        let table = writer::read(&mut database.connect(), &Vec::from_iter(0..SHARDS));
        let table =
            BTreeMap::from_iter(table.iter().map(|(key, row)| (*key, oracle::visible(row))));
        assert_eq!(
            delivered.iter().filter_map(replay).collect::<BTreeMap<_, _>>(),
            table,
            "seed {seed}"
        );
    }
}

#[test]
fn statement_triggers_match_the_table() {
    (0..quick_or_long(4, 24)).for_each(|seed| check(Form::Statements, seed));
}

#[test]
fn row_triggers_match_the_table() {
    (0..quick_or_long(4, 24)).for_each(|seed| check(Form::Rows, 100 + seed));
}

#[test]
fn partitions_match_the_table() {
    (0..quick_or_long(4, 24)).for_each(|seed| check(Form::Partitions, 200 + seed));
}
