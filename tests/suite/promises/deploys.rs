//! Two builds of one app, running together through a change of the model and back.

use std::time::Duration;

use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::waiting::{Seen, eventually};

use crate::delivery::{quickly, settle};

macro_rules! build {
    ($module:ident { $($(#[$attribute:meta])* $field:ident: $rust:ty = $sql:ty),* }) => {
        mod $module {
            use super::*;

            diesel::table! { notes (id) { id -> Int4, $($field -> $sql,)* } }

            #[derive(Resource)]
            #[diesel(table_name = notes)]
            #[resource(history)]
            #[events(created)]
            #[allow(dead_code)]
            pub struct Note {
                pub id: i32,
                $($(#[$attribute])* pub $field: $rust,)*
            }
        }
    };
}

#[derive(Debug, Clone, Field, diesel::types::Enum)]
#[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
pub enum OldMood {
    Calm,
}

#[derive(Debug, Clone, Field, diesel::types::Enum)]
#[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
pub enum NewMood {
    Calm,
    Tense,
}

build!(original { body: Option<String> = Nullable<Text> });
build!(added { body: Option<String> = Nullable<Text>, rank: i32 = Int4 });
build!(renamed { #[resource(was = "body")] words: Option<String> = Nullable<Text> });
build!(dropped {});
build!(hidden { #[resource(sensitive)] body: Option<String> = Nullable<Text> });
build!(one_mood { body: OldMood = Text });
build!(two_moods { body: NewMood = Text });

/// Notes the fields after the key, such as `Some("a"), rank: 5`.
fn subscription<R: Resource>(name: &str, seen: &Seen<String>) -> Subscription<Event<R>> {
    let seen = seen.clone();
    Subscription::<Event<R>>::all(name).concurrency(1).retry(quickly(100_000)).run(
        move |event, _| {
            let shown = format!("{:?}", event.record());
            seen.push(shown.trim_start_matches("NoteRecord { id: ").trim_end_matches(" }").into());
            Ok(())
        },
    )
}

fn database<R: Resource>() -> TestDatabase {
    let database = TestDatabase::new();
    database.execute("create table notes (id int primary key, body text)");
    database.install::<R>();
    database
}

/// What the old build and the new build each read. Notes 1 and 2 are from before the deploy, one in
/// the log and one in the outbox; 3 and 4 likewise from before the rollback; 5 is from after it.
fn deploy<New: Resource>(forward: &str, backward: &str) -> (Vec<String>, Vec<String>) {
    type Old = original::Note;
    let database = database::<Old>();
    let (old_seen, new_seen, shared) = (Seen::default(), Seen::default(), Seen::default());
    let builder = || Protobase::builder(database.pool());
    let write = |id| {
        let body = database.value(
            "select count(*) > 1 from information_schema.columns where table_name = 'notes'",
        );
        database.execute(&format!(
            "insert into notes values ({id}{})",
            if body == "true" { ", 'a'" } else { "" }
        ));
    };
    builder().subscribe(subscription::<Old>("new", &new_seen)).build().unwrap();
    let old = builder().subscribe(subscription::<Old>("old", &old_seen));
    let old = old.subscribe(subscription::<Old>("shared", &shared)).build().unwrap();
    write(1);
    settle(&old.start().unwrap());
    write(2);

    database.execute(forward);
    database.install::<New>();
    let new = builder().subscribe(subscription::<New>("new", &new_seen));
    let new = new.subscribe(subscription::<New>("shared", &shared)).build().unwrap();
    let workers = [old.start().unwrap(), new.start().unwrap()];
    write(3);
    workers.iter().for_each(settle);
    drop(workers);
    write(4);

    database.execute(backward);
    database.install::<Old>();
    let worker = old.start().unwrap();
    write(5);
    settle(&worker);
    let ids = String::from_iter(shared.all().iter().map(|note| &note[..1]));
    assert_eq!(ids, "12345");
    assert_eq!(old.history::<Old>().load().unwrap().entries.len(), 5);
    (old_seen.all(), new_seen.all())
}

/// The old build's five notes, of which these have no body.
fn bodies(missing: &[i32]) -> Vec<String> {
    (1..=5).map(|id| format!("{id}, body: {:?}", (!missing.contains(&id)).then_some("a"))).collect()
}

#[test]
fn adding_a_field() {
    let forward = "alter table notes add rank int not null default 5";
    let (old, new) = deploy::<added::Note>(forward, "alter table notes drop rank");
    assert_eq!(old, bodies(&[]));
    assert_eq!(new, [1, 2, 3].map(|id| format!(r#"{id}, body: Some("a"), rank: 5"#)));
}

#[test]
fn renaming_a_field() {
    let (old, new) = deploy::<renamed::Note>(
        "alter table notes rename body to words",
        "alter table notes rename words to body",
    );
    assert_eq!(old, bodies(&[]));
    assert_eq!(new, [1, 2, 3].map(|id| format!(r#"{id}, words: Some("a")"#)));
}

#[test]
fn dropping_a_field() {
    let (old, new) =
        deploy::<dropped::Note>("alter table notes drop body", "alter table notes add body text");
    assert_eq!(old, bodies(&[3, 4]));
    assert_eq!(new, ["1", "2", "3"]);
}

#[test]
fn hiding_a_field() {
    let (old, new) = deploy::<hidden::Note>("select", "select");
    assert_eq!(old, bodies(&[2, 3, 4]));
    assert_eq!(new, ["1", "2", "3"]);
}

#[test]
fn a_running_worker_stops_showing_a_field_that_was_hidden() {
    let (database, seen) = (database::<original::Note>(), Seen::default());
    let slow = subscription::<original::Note>("old", &seen).rate_limit(20, Duration::from_secs(1));
    let worker =
        Protobase::builder(database.pool()).subscribe(slow).build().unwrap().start().unwrap();
    database.execute("insert into notes select generate_series(1, 2000), 'a'");
    seen.wait_for(1);
    database.install::<hidden::Note>();
    eventually("what it held in memory is gone", || seen.all().last().unwrap().ends_with("None"));
    assert!(seen.count() < 2000);
    worker.shutdown();
    assert_eq!(database.value(r#"select count(*) from jobs.jobs where payload like '%"a"%'"#), "0");
}

#[test]
fn adding_an_enum_value() {
    let (database, seen) = (database::<one_mood::Note>(), Seen::default());
    let builder = || Protobase::builder(database.pool());
    let old = builder().subscribe(subscription::<one_mood::Note>("s", &seen)).build().unwrap();
    let old_worker = old.start().unwrap();
    database.execute("insert into notes values (1, 'tense'), (2, 'calm')");
    assert_eq!(seen.wait_for(1), ["2, body: Calm"]);
    eventually("the new value waits", || {
        database.column("select last_error from jobs.jobs").concat().contains("`body`")
    });

    let new_worker = builder()
        .subscribe(subscription::<two_moods::Note>("s", &seen))
        .build()
        .unwrap()
        .start()
        .unwrap();
    old_worker.shutdown();
    assert_eq!(seen.wait_for(2)[1], "1, body: Tense");

    new_worker.shutdown();
    database.execute("insert into notes values (3, 'calm')");
    settle(&old.start().unwrap());
    assert_eq!(seen.all()[2..], ["3, body: Calm"]);
}
