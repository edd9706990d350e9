//! What one change is, and which events it gives.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{Source, Worker};
use protobase_tests::orders::{self, Order, Status};
use protobase_tests::waiting::Seen;
use serde_json::json;

use super::settle;

struct Shop {
    worker: Worker,
    app: Protobase,
    seen: Seen<Event<Order>>,
    database: TestDatabase,
}

impl Shop {
    /// With order 1: open, for 10.
    fn open() -> Self {
        let database = TestDatabase::new();
        database.execute(orders::CREATE_SQL);
        database.execute("alter table orders add column if not exists password_hash text");
        database
            .execute("insert into orders (id, number, status, total) values (1, 'A', 'open', 10)");
        database.install::<Order>();
        let seen = Seen::default();
        let noted = seen.clone();
        let all = Subscription::all("all").concurrency(1).run(move |event: &Event<Order>, _| {
            noted.push(event.clone());
            Ok(())
        });
        let app = Protobase::builder(database.pool()).subscribe(all).build().unwrap();
        Self { worker: app.start().unwrap(), app, seen, database }
    }

    fn events(&self) -> Vec<Event<Order>> {
        settle(&self.worker);
        self.seen.take()
    }

    fn after(&self, sql: &str) -> Vec<Event<Order>> {
        self.database.execute(sql);
        self.events()
    }

    fn names_after(&self, sql: &str) -> String {
        let events = self.after(sql);
        events.iter().map(|event| &event.name()["orders.".len()..]).collect::<Vec<_>>().join(" ")
    }
}

const INSERT: &str = "insert into orders (id, number, status, total, notes) values";

#[test]
fn each_declaration_gives_its_event() {
    let shop = Shop::open();
    for (sql, names) in [
        (&*format!("{INSERT} (2, 'B', 'open', 1000.01, 'RUSH please')"), "created large rush"),
        ("update orders set total = 2000 where id = 2", "updated"),
        ("update orders set total = 1000 where id = 1", "updated"),
        ("update orders set total = 1001 where id = 1", "updated large"),
        ("update orders set status = 'cancelled' where id = 1", "updated statusChanged"),
        ("update orders set status = 'paid' where id = 1", "updated statusChanged reopened"),
        ("update orders set iban = 'NL91' where id = 1", "updated refundAccountChanged"),
        ("update orders set deleted_at = now() where id = 1", "deleted"),
        ("update orders set deleted_at = null where id = 1", "undeleted"),
        ("update orders set deleted_at = now() where id = 2", "deleted"),
        ("delete from orders where id = 2", "deleted"),
    ] {
        assert_eq!(shop.names_after(sql), names, "{sql}");
    }
}

#[test]
fn a_transaction_gives_one_change_per_record() {
    let shop = Shop::open();
    let events = shop.after(&format!(
        "begin; update orders set number = 'B'; {INSERT} (2, 'X', 'open', 1, null);
         update orders set number = number || 'C', total = 11; commit"
    ));
    let [updated, created] = &events[..] else { panic!("{events:?}") };
    assert_eq!(updated.before.as_ref().unwrap().number, "A");
    assert_eq!(updated.record().number, "BC");
    assert_eq!(updated.changed, ["number", "total"]);
    assert_eq!((created.operation, &*created.record().number), (Operation::Create, "XC"));
    assert!(created.before.is_none() && created.changed.is_empty());
    assert_eq!(created.transaction, updated.transaction);
}

#[test]
fn writes_without_a_net_effect_give_no_event() {
    let shop = Shop::open();
    for sql in [
        "update orders set total = total",
        "begin; update orders set total = 11; update orders set total = 10; commit",
        "begin; update orders set iban = 'NL91'; update orders set iban = null; commit",
        &format!(
            "begin; {INSERT} (2, 'B', 'open', 1, null); delete from orders where id = 2; commit"
        ),
        "begin; update orders set total = 11; rollback",
        "begin; savepoint s; update orders set total = 11; rollback to s; commit",
        "update orders set password_hash = 'x'",
        "begin; set local changes.capture = 'off'; update orders set total = 12; commit",
        "begin; set local changes.capture = 'quiet'; update orders set total = 13; commit",
    ] {
        assert_eq!(shop.names_after(sql), "", "{sql}");
    }
    assert_eq!(
        shop.database.column("select after::json ->> 'total' from changes.history"),
        ["13.00"]
    );
    assert_eq!(shop.names_after("update orders set total = 14"), "updated");
}

#[test]
fn a_delete_and_an_insert_of_one_key_is_an_update() {
    let shop = Shop::open();
    let replace = |row| shop.after(&format!("begin; delete from orders; {INSERT} {row}; commit"));
    let events = replace("(1, 'B', 'open', 10, null)");
    assert_eq!((events.len(), events[0].operation), (1, Operation::Update));
    assert_eq!(events[0].changed, ["number"]);
    assert!(replace("(1, 'B', 'open', 10, null)").is_empty());
}

#[test]
fn a_write_through_db_has_its_actor() {
    use protobase_tests::orders::schema::orders::dsl::{orders, status};
    let shop = Shop::open();
    let mut db = shop.app.db().unwrap().acting_as(Actor::new("u_42", ["admin"]));
    diesel::update(orders).set(status.eq(Status::Paid)).execute(&mut db).unwrap();
    let event = shop.events().pop().unwrap();
    assert_eq!(
        (event.actor.clone(), event.source),
        (Some(Actor::new("u_42", ["admin"])), Source::Api)
    );

    let mut json: serde_json::Value = serde_json::from_str(&event.as_any().to_json()).unwrap();
    assert_eq!(json["timestamp"].take(), format!("{:.6}", event.timestamp));
    let record = |state| json!({"id": 1, "number": "A", "status": state, "total": "10.00", "notes": null, "deleted_at": null});
    let expected = json!({
        "id": format!("evt_{:x}-1_statusChanged", event.timestamp.as_microsecond()),
        "type": "orders.statusChanged", "timestamp": null,
        "data": {
            "resource": "orders", "operation": "update", "key": {"id": 1}, "sequence": "1",
            "before": record("open"), "after": record("paid"), "changed": ["status"],
            "actor": {"id": "u_42", "roles": ["admin"]}, "source": "api", "tenant": null,
            "transaction": event.transaction.to_string(),
        },
    });
    assert_eq!(json, expected);

    let event = shop.after("update orders set number = 'B'").remove(0);
    assert_eq!((event.actor.clone(), event.source), (None, Source::Database));
}

#[test]
fn a_late_commit_is_delivered_and_delays_nobody() {
    let shop = Shop::open();
    let mut late = shop.database.connect();
    late.batch_execute("begin; update orders set number = 'late'").unwrap();
    assert_eq!(shop.names_after(&format!("{INSERT} (2, 'B', 'open', 1, null)")), "created");
    assert_eq!(shop.names_after("delete from orders where id = 2"), "deleted");
    late.batch_execute("commit").unwrap();
    assert_eq!(shop.events()[0].record().number, "late");
}

#[test]
fn the_clock_alone_fires_no_event() {
    let shop = Shop::open();
    assert_eq!(
        shop.names_after("update orders set deleted_at = now() + interval '50 ms'"),
        "deleted"
    );
    assert_eq!(shop.names_after("select pg_sleep(0.1)"), "");
}
