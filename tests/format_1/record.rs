//! Fills a database, for `scripts/record-format-1` to dump. It is built against that release only.
//!
//! It prints each delivery, after `done` or `failed`.

mod application;
mod models;

use application::Chore;
use diesel::connection::SimpleConnection;
use protobase::operate::Step;
use protobase::prelude::*;
use protobase::testing::TestWorker;
use protobase::{BoxError, Failure, Pool};

fn handle(subscription: &str, event: &AnyEvent) -> Result<(), BoxError> {
    let outcome: Result<(), BoxError> = match (subscription, event.name(), event.key()["id"].as_i64()) {
        ("failing", "parcels.updated", Some(1)) | ("south", _, Some(3)) => Err("down".into()),
        ("failing", "parcels.updated", Some(2)) => Err(Failure::permanent("refused").into()),
        _ => Ok(()),
    };
    let line = application::line(subscription, event)?;
    println!("{} {line}", if outcome.is_ok() { "done" } else { "failed" });
    outcome
}

fn main() -> Result<(), BoxError> {
    let manager = diesel::r2d2::ConnectionManager::new(std::env::var("DATABASE_URL")?);
    let refuse = |_| Err(Failure::permanent("refused").into());
    let app = application::describe(Pool::new(manager)?, handle, refuse).build()?;
    let mut db = app.db()?;
    let count_up = "update parcels set n = n + 1, code = 'PLANTED' || n; update labels set n = n + 1 where id < 4";

    let worker = TestWorker::of(&app);
    db.batch_execute("insert into parcels (id) select generate_series(1, 4)")?;
    db.batch_execute(count_up)?;
    app.enqueue(&mut db, Chore("dead".into()))?;
    worker.run_until_idle();
    app.operator().pause("paused")?;
    db.batch_execute("update parcels set n = n + 1, depot = 'south' where id > 2")?;
    db.batch_execute(count_up)?;
    worker.run_until_idle();
    drop(worker);

    db.batch_execute(count_up)?;
    let mut backfill = app.operator().backfill("labels", "search")?;
    while backfill.step()? != Step::Sent {}
    db.batch_execute("update parcels set n = n + 1 where id = 1")?;
    db.batch_execute(count_up)?;
    for name in ["first", "second"] {
        app.enqueue(&mut db, NewJob::new(Chore(name.into())).group("in turn"))?;
    }
    Ok(())
}
