//! Writes orders through `db` and through plain SQL, and prints each event that comes of it.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::BoxError;
use protobase::prelude::*;
use shop::schema::orders;
use shop::{NewOrder, Order, Status};

fn main() -> Result<(), BoxError> {
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL, or run scripts/demo")?;
    let (print, printed) = channel();
    let printer = Subscription::matching("printer", "orders.*")
        .run(move |event, _| Ok(print.send(describe(event)?)?));
    let app = Protobase::connect(&url)?.resource::<Order>().subscribe(printer).build()?;
    let worker = app.start()?;

    let mut db = app.db()?.acting_as(Actor::new("u_42", ["admin"]));
    let new_order = NewOrder { number: "A-1001", total: 250.into(), notes: Some("RUSH, please") };
    let order: Order = db.create(new_order)?;
    show("db.create(new_order)", 2, &printed)?;

    db.transaction(|db| {
        diesel::update(orders::table.find(order.id))
            .set(orders::status.eq(Status::Paid))
            .execute(db)?;
        diesel::update(orders::table.find(order.id))
            .set(orders::iban.eq("NL91ABNA0417164300"))
            .execute(db)
    })?;
    show("two Diesel updates on db, in one transaction", 3, &printed)?;

    // Any other writer: psql, a cron job, another service.
    let mut other = PgConnection::establish(&url)?;
    let set = |change: &str| format!("update orders set {change} where id = {}", order.id);
    for (sql, events) in [
        (set("total = 1500"), 2),
        (format!("begin; {}; rollback", set("total = 0")), 0),
        (set("status = 'cancelled'"), 2),
        (set("status = 'open'"), 3),
        (set("deleted_at = now()"), 1),
        (set("deleted_at = null"), 1),
    ] {
        other.batch_execute(&sql)?;
        show(&format!("SQL: {sql}"), events, &printed)?;
    }

    worker.shutdown();
    Ok(())
}

/// Prints a write, waits for its events, and gives a stray one time to show up.
fn show(write: &str, expected: usize, printed: &Receiver<String>) -> Result<(), BoxError> {
    let mut lines = Vec::new();
    for _ in 0..expected {
        lines.push(printed.recv_timeout(Duration::from_secs(60))?);
    }
    lines.extend(std::iter::from_fn(|| printed.recv_timeout(Duration::from_millis(200)).ok()));
    println!(
        "\n{write}\n  {}",
        if lines.is_empty() { "(no event)".into() } else { lines.join("\n  ") }
    );
    Ok(())
}

fn describe(event: &AnyEvent) -> Result<String, BoxError> {
    let data = event.data()?;
    let difference = |field: String| match data["after"].get(&field) {
        Some(after) => format!("{field}: {} → {after}", data["before"][&field]),
        None => format!("{field}: (sensitive)"),
    };
    let differences: Vec<String> = event.changed().into_iter().map(difference).collect();
    let what =
        if differences.is_empty() { data["after"].to_string() } else { differences.join(", ") };
    let actor = event.actor().map_or("no actor".into(), |actor| format!("by {}", actor.id));
    Ok(format!("{:<28} id {}  {actor:<8}  {what}", event.name(), event.key()["id"]))
}
