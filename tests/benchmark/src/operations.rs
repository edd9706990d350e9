//! Operations of `db` that nobody listens to, against plain Diesel.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::r2d2::ConnectionManager;
use protobase::Pool;
use protobase::prelude::*;
use shop::schema::orders::dsl::*;

use crate::cores::{pin_session, pinned};
use crate::latency::new_order;
use crate::model::Order;
use crate::report::{contender, interleave, percentile, seconds};
use crate::stage::Stage;

const CALLS: i32 = 200;

type Plain = fn(&mut PgConnection, i32) -> QueryResult<Order>;

/// A text that differs from call to call, so that each update is a change.
fn fresh() -> String {
    protobase::Timestamp::now().as_nanosecond().to_string()
}

pub fn run(stage: &Stage) {
    let database = stage.orders(0);
    database.execute("create index on orders (number)");
    // One connection for both, since two sessions can differ by more than the two ways do.
    let pool = Pool::builder().max_size(1).build(ConnectionManager::new(database.url())).unwrap();
    let app = Protobase::builder(pool.clone()).resource::<Order>().build().unwrap();
    pool.get().unwrap().batch_execute("set synchronous_commit = off").unwrap();
    pin_session(&mut pool.get().unwrap());
    let reset = "set local changes.capture = off; truncate orders, changes.outbox restart identity;
        insert into orders (number, total, iban) select n, n, n from generate_series(1, 2000) n";
    let time = |call: &mut dyn FnMut(i32) -> Order| {
        database.execute(reset);
        let each = (1..=CALLS).map(|key| seconds(|| drop(call(key))) * 1e6);
        percentile(each.collect(), 50)
    };
    println!("\n| Operation | Diesel, µs | `db`, µs | ratio |\n|---|--:|--:|--:|");
    let compare = |title: &str, plain: Plain, ours: fn(&mut Db, i32) -> Order| {
        let contenders = vec![
            contender("Diesel", || {
                let mut conn = pool.get().unwrap();
                time(&mut |key| plain(&mut conn, key).unwrap())
            }),
            contender("`db`", || {
                let mut db = app.db().unwrap();
                time(&mut |key| ours(&mut db, key))
            }),
        ];
        let medians = pinned(|| interleave(stage.rounds * 10, contenders));
        let (diesel, ours) = (medians[0].1, medians[1].1);
        println!("| {title} | {diesel:.0} | {ours:.0} | {:.2} |", ours / diesel);
    };
    compare(
        "`find_unique`",
        |conn, key| orders.find(key).select(Order::as_select()).get_result(conn),
        |db, key| db.find_unique::<Order>(orders.find(key)).unwrap().unwrap(),
    );
    compare(
        "`create`",
        |conn, _| diesel::insert_into(orders).values(new_order()).get_result(conn),
        |db, _| db.create(new_order()).unwrap(),
    );
    compare(
        "`upsert`",
        |conn, key| {
            let insert = diesel::insert_into(orders).values((id.eq(key), new_order()));
            insert.on_conflict(id).do_update().set(notes.eq(fresh())).get_result(conn)
        },
        |db, key| db.upsert(id, (id.eq(key), new_order()), notes.eq(fresh())).unwrap(),
    );
    compare(
        "`update`, by key",
        |conn, key| diesel::update(orders.find(key)).set(notes.eq(fresh())).get_result(conn),
        |db, key| db.update(orders.find(key), notes.eq(fresh())).unwrap(),
    );
    compare(
        "`update`, by another column",
        |conn, key| {
            let target = orders.filter(number.eq(key.to_string()));
            diesel::update(target).set(notes.eq(fresh())).get_result(conn)
        },
        |db, key| db.update(orders.filter(number.eq(key.to_string())), notes.eq(fresh())).unwrap(),
    );
    compare(
        "`delete`, by key",
        |conn, key| diesel::delete(orders.find(key)).get_result(conn),
        |db, key| db.delete(orders.find(key)).unwrap(),
    );
    compare(
        "`delete`, by another column",
        |conn, key| diesel::delete(orders.filter(number.eq(key.to_string()))).get_result(conn),
        |db, key| db.delete(orders.filter(number.eq(key.to_string()))).unwrap(),
    );
}
