//! Handlers inside the acknowledging transaction.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;

use super::*;

fn ledger_database() -> TestDatabase {
    let database = items::database();
    database.execute("create table ledger (line serial, id int, n int)");
    database
}

fn book(event: &Event<Item>, conn: &mut PgConnection) -> QueryResult<()> {
    conn.batch_execute(&format!("insert into ledger (id, n) values {:?}", items::state(event)))
}

fn ledger(database: &TestDatabase) -> Vec<String> {
    database
        .column("select string_agg(n::text, '' order by line) from ledger group by id order by id")
}

#[test]
fn effects_happen_once_whatever_fails_after_them() {
    let database = ledger_database();
    let subscription = all("s").retry(quickly(9)).run_in_transaction(|event, conn, context| {
        book(event, conn)?;
        match (items::state(event), context.attempt()) {
            ((1, 1), 1 | 2) => Err("failed".into()),
            ((2, 0), 1) => conn.transaction(|_| std::panic::resume_unwind(Box::new("boom"))),
            ((3, 2), 1) => conn.batch_execute("select 1 / 0").or(Ok(())),
            ((4, 1), 1 | 2) => {
                Ok(conn.batch_execute("select pg_terminate_backend(pg_backend_pid())")?)
            }
            _ => Ok(()),
        }
    });
    let worker = start(&database, subscription);
    count_up(&database, 60, 3);
    eventually("all are booked", || database.value("select count(*) >= 240 from ledger") == "true");
    settle(&worker);
    assert_eq!(ledger(&database), ["0123"; 60]);
    assert!(job_states(&database).is_empty());
}

#[test]
fn a_commit_that_fails_blames_only_its_event() {
    let database = ledger_database();
    database.execute("alter table ledger add unique (id) deferrable initially deferred; insert into ledger values (0, 2, 9)");
    count_up(&database, 3, 0);
    let subscription =
        all("s").retry(quickly(2)).run_in_transaction(|event, conn, _| Ok(book(event, conn)?));
    let worker = start(&database, subscription);
    eventually("one is a dead letter", || job_states(&database) == ["dead"]);
    settle(&worker);
    assert_eq!(ledger(&database), ["0", "9", "0"]);
    assert!(database.value("select last_error from jobs.jobs").contains("duplicate key"));
}

#[test]
fn a_holder_that_lost_its_lease_cannot_commit() {
    let (database, gate, entered) =
        (ledger_database(), protobase_tests::waiting::Gate::default(), Seen::default());
    let (held, noted) = (gate.clone(), entered.clone());
    let stuck = all("s").run_in_transaction(move |event, conn, _| {
        book(event, conn)?;
        conn.batch_execute("lock table ledger")?;
        noted.push(());
        held.pass();
        Ok(())
    });
    let old = start(&database, stuck);
    count_up(&database, 1, 0);
    entered.wait_for(1);
    database.execute("delete from jobs.leases where name = 's'");

    let new =
        start(&database, all("s").run_in_transaction(|event, conn, _| Ok(book(event, conn)?)));
    settle(&new);
    gate.open();
    old.shutdown();
    assert_eq!(ledger(&database), ["0"]);
}
