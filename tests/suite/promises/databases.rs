//! Databases that are published, copied, dumped and restored.

use std::process::Stdio;

use protobase::__private::{Schemas, inspect, install, plan};
use protobase::operate::{Erasure, Position};
use protobase::prelude::*;
use protobase::testing::{Recorder, TestDatabase, TestServer, TestWorker};
use protobase_tests::accounts::{Account, Bank, Card, refusing};

/// What `cargo protobase migrate` does. Returns how many migrations a second run would write.
fn migrate(database: &TestDatabase) -> usize {
    let (schemas, resources) = (Schemas::default(), [Account::descriptor(), Card::descriptor()]);
    install(&mut database.connect(), &schemas, &resources.map(Clone::clone), None).unwrap();
    let found = inspect(&mut database.connect(), &schemas, &resources).unwrap();
    plan(&schemas, &resources, &found, None).unwrap().migrations.len()
}

fn recording(bank: &Bank) -> (Recorder, TestWorker) {
    let recorder = Recorder::new();
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    (recorder, worker)
}

/// Errors are left to what follows, as psql leaves them by default.
pub fn copy(server: &TestServer, from: &TestDatabase, options: &[&str], to: &TestDatabase) {
    let mut dump = server.program("pg_dump");
    let mut dump = dump.args(options).arg(from.url()).stdout(Stdio::piped()).spawn().unwrap();
    let mut restore = server.program("psql");
    let restored = restore.args(["-qX", to.url()]).stdin(dump.stdout.take().unwrap()).output();
    assert!(dump.wait().unwrap().success() && restored.unwrap().status.success());
}

#[test]
fn everything_works_under_a_publication_of_all_tables() {
    let server = TestServer::with_settings(&[("wal_level", "logical")]);
    let bank = Bank::on(server.database(), "create publication everything for all tables");
    let without_identity = "select relname from pg_class c where relnamespace::regnamespace::text in ('changes', 'jobs') \
        and relkind = 'r' and relreplident <> 'f' and not exists (select from pg_index where indrelid = c.oid and indisprimary)";
    assert_eq!(bank.column(without_identity), [""; 0]);

    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    bank.execute(
        "insert into accounts (id) values (1); insert into jobs.unreleased values ('group')",
    );
    worker.run_until_idle();
    let erased = bank.operator().erase(&Erasure::of::<Account>(&1)).unwrap();
    assert_eq!((erased.history, erased.log, erased.jobs), (1, 1, 1));
}

#[test]
fn a_restored_dump_works_after_one_migrate_at_most() {
    let server = TestServer::start();
    let original = Bank::on(server.database(), "");
    let (first, worker) = recording(&original);
    original.execute("insert into accounts (id) values (1)");
    worker.run_until_idle();
    drop(worker);
    let delivered = first.events().remove(0);

    for (options, onto_migrated, keeps_place) in [
        (&[][..], false, true),
        (&["--no-owner", "--no-acl", "--no-comments", "--inserts"], false, true),
        (&["--clean", "--if-exists"], true, true),
        (&["--schema-only"], false, false),
        (&["--data-only", "--disable-triggers"], true, false),
        (&["--schema", "public"], false, false),
        (&["--exclude-schema", "jobs"], false, true),
        (&["--exclude-table-data", "changes.*"], false, false),
        (&["--exclude-table-data", "jobs.*"], false, true),
        (
            &["--exclude-table-data", "changes.log", "--exclude-table-data", "changes.history"],
            false,
            true,
        ),
    ] {
        let restored =
            if onto_migrated { Bank::on(server.database(), "") } else { Bank(server.database()) };
        copy(&server, &original, options, &restored);
        if let Err(refusal) = restored.builder().build() {
            assert!(
                refusal.to_string().contains("cargo protobase migrate"),
                "{options:?}: {refusal}"
            );
        }
        assert_eq!(migrate(&restored), 0, "{options:?}");

        let (recorder, worker) = recording(&restored);
        restored.execute("insert into accounts (id) values (2)");
        worker.run_until_idle();
        let event = recorder.assert_once(Account::CREATED);
        assert_ne!(event.id(), delivered.id());
        assert!(!keeps_place || event.sequence > delivered.sequence(), "{options:?}");
        assert_eq!(restored.operator().status().unwrap().subscriptions[0].backlog, 0);
    }
}

#[test]
fn a_change_has_one_id_in_every_copy_and_no_other_change_has_it() {
    let server = TestServer::start();
    let [original, unrelated] = [(); 2].map(|()| Bank::on(server.database(), ""));
    for bank in [&original, &unrelated] {
        drop(recording(bank));
        bank.execute("insert into accounts (id) values (1)");
    }
    let restored = Bank(server.database());
    copy(&server, &original, &[], &restored);
    let [original, restored, unrelated] = [original, restored, unrelated].map(|bank| {
        let (recorder, worker) = recording(&bank);
        worker.run_until_idle();
        recorder.assert_once(Account::CREATED).id()
    });
    assert_eq!(original, restored);
    assert_ne!(original, unrelated);
}

#[test]
fn sequences_that_a_restart_passes_over_count_as_no_changes() {
    let server = TestServer::start();
    let bank = Bank::on(server.database(), "");
    let (recorder, worker) = recording(&bank);
    bank.operator().pause("all").unwrap();
    bank.execute("insert into accounts (id) values (1)");
    worker.run_until_idle();
    drop(worker);
    server.restart();
    bank.execute("insert into accounts (id) values (2)");
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    worker.run_until_idle();

    let status = bank.operator().status().unwrap();
    assert!(status.log.last > 1_000_000 && status.subscriptions[0].backlog == 2, "{status:?}");
    bank.operator().resume("all").unwrap();
    worker.run_until_idle();
    assert_eq!(bank.operator().replay("all", Position::Start).unwrap(), 2);
    worker.run_until_idle();
    recorder.assert_events(&["accounts.created"; 4]);
}

#[test]
fn an_encoding_that_can_hold_unreadable_bytes_is_refused() {
    let server = TestServer::start();
    let admin = server.database();
    for encoding in ["SQL_ASCII", "WIN1252"] {
        admin.execute(&format!(
            "create database \"{encoding}\" encoding '{encoding}' template template0"
        ));
        let url = admin.url().replace(admin.name(), encoding);
        let mut conn = protobase::__private::connect::connection(&url).unwrap();
        for refusal in [
            install(&mut conn, &Schemas::default(), &[], None).unwrap_err(),
            Protobase::connect(&url).unwrap().build().unwrap_err(),
        ] {
            assert!(
                refusal.to_string().contains(&format!("is {encoding}, and Protobase needs UTF8")),
                "{refusal}"
            );
        }
    }
}

#[test]
fn a_later_format_is_read_as_far_as_it_allows() {
    let bank = Bank::open();
    bank.execute(
        "update changes.protobase_changes set format = format + 1, oldest_reader = format",
    );
    let (recorder, worker) = recording(&bank);
    bank.operator().pause("all").unwrap();
    bank.execute("insert into accounts (id) values (1)");
    worker.run_until_idle();
    let add = |member: &str| {
        bank.execute(&format!("select changes.fence(); update changes.log set entries = '{{{member},' || substr(entries, 2)"));
    };
    add(r#""optional":{"new":1}"#);
    bank.operator().resume("all").unwrap();
    worker.run_until_idle();
    recorder.assert_events(&["accounts.created"]);

    add(r#""essential":1"#);
    let refusal = bank.operator().tail(Position::Start).unwrap().poll().unwrap_err();
    assert!(refusal.to_string().contains("log segment"), "{refusal}");
}

#[test]
fn a_function_that_gains_an_argument_replaces_the_old_one_and_keeps_its_grants() {
    let server = TestServer::start();
    let bank = Bank::on(server.database(), "");
    bank.execute(
        "create role billing; grant usage on schema jobs to billing; drop function jobs.enqueue;
         create function jobs.enqueue(kind text) returns bigint language sql as 'select 0';
         grant execute on function jobs.enqueue to billing",
    );
    assert_eq!(migrate(&bank), 0);
    bank.execute("set role billing; select jobs.enqueue('chore')");
    assert_eq!(bank.column("select kind from jobs.jobs"), ["chore"]);
}
