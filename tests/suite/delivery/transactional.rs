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

#[test]
fn a_handler_past_its_timeout_loses_its_transaction_and_holds_only_its_record() {
    let (database, gate, returned) =
        (ledger_database(), protobase_tests::waiting::Gate::default(), Seen::default());
    let (held, noted) = (gate.clone(), returned.clone());
    let subscription = all("s").timeout(Duration::from_secs(1)).retry(Retry::never());
    let subscription = subscription.run_in_transaction(move |event, conn, _| {
        conn.batch_execute("lock table ledger")?;
        book(event, conn)?;
        match items::state(event) {
            (1, 0) => held.pass(),
            (2, 0) => drop(conn.batch_execute("select pg_sleep(600)")),
            _ => return Ok(()),
        }
        noted.push(());
        Ok(())
    });
    count_up(&database, 3, 1);
    let worker = start(&database, subscription);
    let errors = "select last_error from jobs.jobs where state = 'dead'";
    eventually("both have timed out", || database.column(errors) == ["still running after 1s"; 2]);
    settle(&worker);
    assert!(!gate.is_open() && returned.wait_for(1).len() == 1);
    gate.open();
    returned.wait_for(2);
    worker.shutdown();
    assert_eq!(database.column("select (id, n) from ledger order by line"), ["(3,0)", "(3,1)"]);
}

#[test]
fn hung_handlers_leave_half_of_the_pool_to_the_application() {
    let (database, gate) = (ledger_database(), protobase_tests::waiting::Gate::default());
    let held = gate.clone();
    let subscription = all("s").timeout(Duration::from_millis(300)).retry(quickly(1000));
    let subscription = subscription.run_in_transaction(move |event, conn, _| {
        held.pass();
        Ok(book(event, conn)?)
    });
    count_up(&database, 1, 0);
    let worker = start(&database, subscription);
    eventually("it says so", || worker.health().to_string().contains("5 hung handlers"));
    database.pool().get().unwrap();
    gate.open();
    eventually("it has recovered", || ledger(&database) == ["0"] && worker.health().is_ready());
}

#[test]
fn a_connection_keeps_the_instrumentation_that_the_application_gave_it() {
    use diesel::connection::InstrumentationEvent as Step;
    let (database, statements) = (ledger_database(), Seen::default());
    let pool = protobase::__private::connect::pool(database.url(), 2).unwrap();
    for mut conn in [pool.get().unwrap(), pool.get().unwrap()] {
        let noted = statements.clone();
        conn.set_instrumentation(move |step: Step<'_>| noted.push(format!("{step:?}")));
    }
    count_up(&database, 1, 0);
    let subscription = all("s").run_in_transaction(|event, conn, _| Ok(book(event, conn)?));
    settle(&Protobase::builder(pool).subscribe(subscription).build().unwrap().start().unwrap());
    assert!(statements.all().iter().any(|step| step.contains("insert into ledger")));
}
