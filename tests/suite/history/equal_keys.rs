//! Keys that are spelt differently and that PostgreSQL holds equal.

use diesel::prelude::*;
use protobase::__private::{Descriptor, Schemas, install};
use protobase::operate::{Erasure, Operator};
use protobase::prelude::*;
use protobase::testing::{Recorder, TestDatabase, TestServer, TestWorker};

use crate::capture::rig::resource;
use crate::promises::databases::copy;

diesel::table! { people (email) { email -> Citext, note -> Text } }

#[derive(Queryable, Resource)]
#[diesel(table_name = people)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
struct Person {
    email: String,
    note: String,
}

const TYPES: &str = "
    create schema extensions;
    create extension citext schema extensions;
    create domain address as extensions.citext;
    create collation ignoring_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);";

fn keyed_by_two(table: &str) -> Descriptor {
    Descriptor { key: vec!["part".into(), "k".into()], ..resource(table, &["part", "k", "note"]) }
}

fn dispatch(database: &TestDatabase) {
    TestWorker::start(Protobase::builder(database.pool())).run_until_idle();
}

fn everything(database: &TestDatabase) -> String {
    let tables = ["changes.outbox", "changes.log", "changes.history", "jobs.jobs"];
    tables.iter().flat_map(|table| database.column(&format!("select t from {table} t"))).collect()
}

#[test]
fn they_are_one_record_in_history_and_erasing() {
    let database = TestDatabase::new();
    database.execute(TYPES);
    let cases = [
        ("extensions.citext", ["Ann@Example.test", "ANN@example.test", "ann@example.test", "bob"]),
        ("address", ["Ann", "ANN", "ann", "bob"]),
        ("text collate ignoring_case", ["Änn", "ÄNN", "änn", "ann"]),
        ("numeric", ["1.5", "1.50", "1.500", "15"]),
        ("float8", ["-0", "0", "0.0", "1"]),
        ("interval", ["1 day", "24 hours", "1440 minutes", "2 days"]),
        ("bpchar", ["a ", "a  ", "a", "b"]),
        ("jsonb", ["[1.0]", "[1.00]", "[1]", "[2]"]),
    ];
    let resources = Vec::from_iter(cases.iter().enumerate().map(|(place, (key_type, _))| {
        database.execute(&format!(
            "create table t{place} (part int, k {key_type}, note text, primary key (part, k))"
        ));
        keyed_by_two(&format!("t{place}"))
    }));
    install(&mut database.connect(), &Schemas::default(), &resources, None).unwrap();
    let operator = Operator::new(database.pool()).unwrap();

    for (place, (key_type, [first, second, asked, other])) in cases.iter().enumerate() {
        let table = &format!("t{place}");
        database.execute(&format!("insert into {table} values (1, '{first}', 'PRIVATE'), (1, '{other}', 'kept'), (2, '{first}', 'kept')"));
        database.execute(&format!("update {table} set k = '{second}' where note = 'PRIVATE'"));
        dispatch(&database);
        database.execute(&format!("delete from {table} where note = 'PRIVATE'"));

        let record = || operator.history().record(table, &["1", asked]).load().unwrap().entries;
        let operations = || Vec::from_iter(record().iter().map(|entry| entry.operation.as_str()));
        assert_eq!(operations(), ["create", "delete", "create"], "{key_type}");
        // As between a change of the key's type and its migration.
        database.execute(&format!(
            "update changes.resources set hashed_key = '\"other\"' where name = '{table}'"
        ));
        assert_eq!(operations(), ["create", "delete", "create"], "{key_type}");
        database.execute("select changes.hash_keys()");

        let erased = operator.erase(&Erasure::record(table, &["1", asked])).unwrap();
        assert_eq!((erased.outbox, erased.history, erased.log), (1, 3, 3), "{key_type}");
        assert!(!everything(&database).contains("PRIVATE"), "{key_type}");
        assert_eq!(operator.history().resource(table).load().unwrap().entries.len(), 2);
    }
}

#[test]
fn a_typed_key_finds_them_too_and_the_notice_has_the_stored_spelling() {
    let (database, recorder) = (TestDatabase::new(), Recorder::new());
    database.execute(&format!(
        "{TYPES} create table people (email extensions.citext primary key, note text not null)"
    ));
    database.install::<Person>();
    let builder = Protobase::builder(database.pool()).resource::<Person>();
    let app = builder.subscribe(recorder.subscription("search", "*")).build().unwrap();
    database.execute("insert into people values ('Ann@Example.test', 'PRIVATE')");
    dispatch(&database);

    let key = String::from("ann@example.test");
    assert_eq!(app.history::<Person>().record(&key).load().unwrap().entries.len(), 1);
    assert!(
        app.history::<Person>().as_of(&key, protobase::Timestamp::MAX).unwrap().record().is_some()
    );
    assert_eq!(app.operator().erase(&Erasure::of::<Person>(&key)).unwrap().history, 1);
    TestWorker::of(&app).run_until_idle();
    assert_eq!(recorder.events()[0].key()["email"], "Ann@Example.test");
    assert!(!everything(&database).to_lowercase().contains("ann@"));
}

#[test]
fn a_restore_that_renumbers_an_enums_labels_hides_no_entry() {
    let server = TestServer::start();
    let [original, restored] = [(); 2].map(|()| server.database());
    original.execute(&format!(
        "{TYPES} create type provider as enum ('mail', 'phone');
         create table logins (part provider, k extensions.citext, note text, primary key (part, k))"
    ));
    install(&mut original.connect(), &Schemas::default(), &[keyed_by_two("logins")], None).unwrap();
    original.execute("insert into logins values ('mail', 'Ann', 'PRIVATE')");
    dispatch(&original);
    copy(&server, &original, &[], &restored);
    let operator = Operator::new(restored.pool()).unwrap();
    assert_eq!(operator.erase(&Erasure::record("logins", &["mail", "ann"])).unwrap().history, 1);
}
