//! Which of the declared events a change gives.

use protobase::prelude::*;
use protobase_tests::orders::{CREATE_SQL, Order, schema::orders};

use super::feed::Feed;

/// The events of each statement, in the order of their declarations.
#[track_caller]
fn expect<R: Resource>(steps: &[(&str, &[&str])]) {
    let feed = Feed::<R>::new(CREATE_SQL);
    for (sql, expected) in steps {
        let change: Change<R> = (*feed.write(sql, expected.len())[0]).clone();
        let given = |change: &Change<R>| -> Vec<_> {
            R::EVENTS
                .iter()
                .filter(|event| event.matches(change))
                .map(|event| event.name())
                .collect()
        };
        assert_eq!(given(&change), *expected, "{sql}");

        let mut snapshot = change;
        snapshot.operation = Operation::Snapshot;
        assert!(given(&snapshot).is_empty());
    }
}

#[test]
fn the_order_gives_each_of_its_events() {
    expect::<Order>(&[
        ("insert into orders (number, total) values ('a', 1000)", &["created"]),
        ("update orders set total = 1000.01", &["updated", "large"]),
        ("update orders set total = 2000, notes = 'RUSH'", &["updated"]),
        (
            "update orders set status = 'cancelled', iban = 'x'",
            &["updated", "statusChanged", "refundAccountChanged"],
        ),
        ("update orders set total = 1", &["updated"]),
        ("update orders set status = 'paid'", &["updated", "statusChanged", "reopened"]),
        ("update orders set deleted_at = now(), status = 'open'", &["deleted"]),
        ("update orders set deleted_at = null, total = 5000", &["undeleted"]),
        ("delete from orders", &["deleted"]),
        (
            "insert into orders (number, total, notes) values ('b', 1001, 'a RUSH job')",
            &["created", "large", "rush"],
        ),
    ]);
}

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(crud)]
#[events(
    created("noted", when = "notes:*", match = |change| change.record().id > 1),
    updated("either", changed(notes, number), when = "number != 'z'"),
    deleted("notedGone", from = "notes:*"),
    undeleted("backSoon", from = "deleted_at > now() - 1h", when = "notes = null"),
)]
#[allow(dead_code)]
struct Narrow {
    id: i32,
    number: String,
    notes: Option<String>,
    #[resource(soft_delete)]
    deleted_at: Option<jiff::Timestamp>,
}

#[test]
fn options_combine_with_and() {
    expect::<Narrow>(&[
        ("insert into orders (number, total, notes) values ('a', 1, 'n')", &["created"]),
        ("delete from orders", &["deleted", "notedGone"]),
        ("insert into orders (number, total, notes) values ('a', 1, 'n')", &["created", "noted"]),
        ("update orders set number = 'b'", &["updated", "either"]),
        ("update orders set notes = null", &["updated", "either"]),
        ("update orders set number = 'z'", &["updated"]),
        ("update orders set deleted_at = now()", &["deleted"]),
        ("update orders set deleted_at = null", &["undeleted", "backSoon"]),
        ("update orders set deleted_at = now() - interval '2h'", &["deleted"]),
        ("update orders set deleted_at = null", &["undeleted"]),
    ]);
}
