//! Rows that do not fit in one batch, and what else a writer can leave in the outbox.

use std::time::Instant;

use diesel::prelude::*;
use protobase::Failure;
use protobase::testing::TestServer;

use super::backlogs::{items_on, limit};
use super::*;

diesel::table! {
    documents (id) {
        id -> Int4,
        body -> Text,
        n -> Int4,
    }
}

#[allow(dead_code)]
#[derive(Debug, Clone, Queryable, Selectable, Resource)]
#[resource(history)]
#[events(crud)]
pub struct Document {
    pub id: i32,
    pub body: String,
    pub n: i32,
}

fn documents_on(server: &TestServer) -> TestDatabase {
    let database = server.database();
    database.execute(
        "create table documents (id int primary key, body text not null, n int not null default 0)",
    );
    database.install::<Document>();
    database
}

/// Notes each event's record and the length of its body, and fails for good on record 1.
fn refuse_the_first(database: &TestDatabase, seen: &Seen<(i32, usize)>) -> Worker {
    let seen = seen.clone();
    let subscription = Subscription::<Event<Document>>::all("s").run(move |event, _| {
        seen.push((event.record().id, event.record().body.len()));
        if event.record().id == 1 { Err(Failure::permanent("no").into()) } else { Ok(()) }
    });
    let app = Protobase::builder(database.pool()).subscribe(subscription.retry(quickly(1)));
    app.build().unwrap().start().unwrap()
}

#[test]
fn one_record_that_overfills_a_batch_is_one_change() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "insert into items values (1, repeat('x', 50000));
         do $$ begin for i in 1..100 loop update items set n = i; end loop; end $$",
    );
    settle(&start(&database, all("s").run(note(&seen))));
    assert_eq!(seen.all(), [(1, 100)]);
}

#[test]
fn rows_of_20_mb_go_one_to_a_segment() {
    let (database, seen) = (items::database(), Seen::default());
    database
        .execute("insert into items select generate_series(1, 2), repeat('x', 20 * 1024 * 1024)");
    let noted = seen.clone();
    let subscription = Subscription::on("s", Item::CREATED).run(move |event, _| {
        noted.push(event.record().shop.len());
        Ok(())
    });
    settle(&start(&database, subscription));
    assert_eq!(seen.all(), [20 << 20; 2]);
    assert_eq!(database.column("select last - first from changes.log"), ["0", "0"]);
}

#[test]
fn an_update_of_280_mb_reaches_history_a_handler_and_a_dead_letter_whole() {
    const BYTES: usize = 280 << 20;
    let server = TestServer::start();
    let (database, seen) = (documents_on(&server), Seen::default());
    database.execute(&format!(
        "begin; set local changes.capture = off;
         insert into documents values (1, repeat(repeat('x', 1024), {BYTES} / 1024)); commit;
         begin; update documents set n = 1; commit;
         insert into documents values (2, 'small')"
    ));
    limit(&database, "1s", "20MB");
    let worker = refuse_the_first(&database, &seen);
    // An unoptimized build parses that much JSON slowly, so this has more time than `eventually` gives.
    let deadline = Instant::now() + Duration::from_secs(900);
    while seen.count() < 2 || job_states(&database) != ["dead"] {
        assert!(Instant::now() < deadline, "{:?}", worker.health().problems());
        std::thread::sleep(Duration::from_millis(200));
    }
    let mut seen = seen.all();
    // The handler may be called again if the worker takes a slow statement for a silent connection.
    seen.sort_unstable();
    seen.dedup();
    assert_eq!(seen, [(1, BYTES), (2, 5)]);
    let image = BYTES + r#"{"id":1,"body":"","n":0}"#.len();
    let stored = "select octet_length(before) || ' ' || octet_length(after) from changes.history \
                  where key = '[1]'";
    assert_eq!(database.value(stored), format!("{image} {image}"));
}

#[test]
fn many_large_rows_of_one_record_give_its_first_and_last_state() {
    let server = TestServer::start();
    let (database, seen) = (documents_on(&server), Seen::default());
    database.execute(
        r#"insert into documents values (2, repeat(E'é"\\\n', 200000));
           create table first as select row_to_json(documents)::text as image from documents"#,
    );
    database.execute(
        "do $$ begin for i in 1..5 loop
             update documents set body = body || 'ß', n = n + 1;
             set local changes.capture = off; update documents set n = n + 1; set local changes.capture = on;
         end loop; end $$;
         update documents set n = -1",
    );
    limit(&database, "0", "0");
    settle(&refuse_the_first(&database, &seen));
    assert_eq!(seen.all(), [(2, 1_000_000), (2, 1_000_010)]);
    let exact = "select before = image and after = row_to_json(documents)::text \
                 from changes.history, first, documents where operation = 'update'";
    assert_eq!(database.value(exact), "true");
}

#[test]
fn jobs_that_do_not_fit_in_one_statement_are_stored_in_order() {
    let server = TestServer::start();
    let (database, seen) = (items_on(&server), Seen::default());
    database.execute(r#"insert into items values (1, repeat('"', 3000000))"#);
    for _ in 0..2 {
        database.execute("update items set n = n + 1");
    }
    database.execute("insert into items values (2)");
    limit(&database, "0", "0");
    let note = note(&seen);
    let handler = move |event: &Event<Item>, context: &Context<'_>| match event.record().id {
        1 => Err(Failure::permanent("no").into()),
        _ => note(event, context),
    };
    let _worker = start(&database, all("s").run(handler));
    assert_eq!(seen.wait_for(1), [(2, 0)]);
    let sequences = "select payload::json -> 'change' ->> 'sequence' from jobs.jobs order by id";
    eventually("all are jobs", || job_states(&database).len() == 3);
    assert_eq!(database.column(sequences), ["1", "2", "3"]);
}

#[test]
fn an_actor_counts_towards_a_batch() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute(
        "select set_config('changes.actor', json_build_object('id', repeat('a', 800000))::text, true);
         insert into items select generate_series(1, 6)",
    );
    settle(&start(&database, all("s").run(note(&seen))));
    let batches = "select count(*) from changes.history group by xmin::text";
    assert_eq!(database.column(batches), ["2", "2", "2"]);
}

#[test]
fn no_actor_or_tenant_stops_dispatch() {
    let (database, seen) = (items::database(), Seen::default());
    let actors = [
        r#"'{"id":"a\u0000","roles":["\u0000"]}'"#,
        r#"'{"id":"\ud800"}'"#,
        "repeat('[', 100000)",
        "json_build_object('id', repeat('a', 17 * 1024 * 1024))::text",
    ];
    for (id, actor) in actors.iter().enumerate() {
        database.execute(&format!(
            "select set_config('changes.actor', {actor}, true) is null; insert into items values ({id})"
        ));
    }
    // As a type's own cast to json can give it.
    database.execute(r"update changes.outbox set new = replace(new, 'north', '\u0000')");
    settle(&start(&database, all("s").run(note(&seen))));
    assert_eq!(seen.count(), 4);
    let stored = "select coalesce(left(actor_id, 20), '-') from changes.history order by sequence";
    assert_eq!(database.column(stored), ["a\u{fffd}", "-", "-", "[omitted]"]);
}

#[test]
fn a_change_with_an_omitted_value_is_a_dead_letter_that_says_why() {
    let server = TestServer::start();
    let (database, seen) = (documents_on(&server), Seen::default());
    database.execute(
        r#"insert into documents values (3, 'large'), (4, 'small');
           update changes.outbox set new = replace(new, '"large"', '{"omitted_bytes":900000000}')"#,
    );
    settle(&refuse_the_first(&database, &seen));
    assert_eq!((seen.all(), job_states(&database)), (vec![(4, 5)], vec!["dead".into()]));
    let error = database.value("select last_error from jobs.jobs");
    assert!(error.contains("`body`") && error.contains("900000000 bytes"), "{error}");
}

#[test]
fn an_operation_that_this_build_does_not_know_stops_dispatch() {
    let (database, seen) = (items::database(), Seen::default());
    database.execute("insert into items values (1); update changes.outbox set op = 'MESSAGE'");
    let worker = start(&database, all("s").run(note(&seen)));
    eventually("it says why", || {
        assert_eq!(seen.count(), 0);
        let problems = worker.health().problems().join("\n");
        problems.contains("\"MESSAGE\"") && problems.contains("upgrade Protobase")
    });
    assert_eq!(database.value("select count(*) from changes.outbox"), "1");
}
