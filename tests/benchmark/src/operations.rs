//! Operations of `db` that nobody listens to, against plain Diesel on the same connection.

use std::cell::RefCell;

use crate::model::Order;
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::prelude::*;
use shop::schema::orders;

use crate::latency::new_order;
use crate::report::{contender, interleave, seconds, table};
use crate::stage::Stage;

const CALLS: i32 = 200;

pub fn run(stage: &Stage) {
    let database = stage.orders(CALLS as usize);
    let app =
        Protobase::builder(crate::stage::pool(&database)).resource::<Order>().build().unwrap();
    let db = RefCell::new(app.db().unwrap());
    db.borrow_mut().batch_execute("set synchronous_commit = off").unwrap();
    let compare = |title,
                   plain: fn(&mut PgConnection, i32) -> QueryResult<Order>,
                   ours: fn(&mut Db, i32) -> Order| {
        let each = |took| took * 1e6 / f64::from(CALLS);
        let plainly = |conn: &mut PgConnection| {
            Ok::<_, protobase::Error>(seconds(|| {
                (1..=CALLS).for_each(|id| drop(plain(conn, id).unwrap()))
            }))
        };
        let contenders = vec![
            contender("Diesel", || each(db.borrow_mut().with_connection(plainly).unwrap())),
            contender("`db`", || {
                each(seconds(|| (1..=CALLS).for_each(|id| drop(ours(&mut db.borrow_mut(), id)))))
            }),
        ];
        table(title, "µs", &interleave(stage.rounds * 40, contenders));
    };
    compare(
        "Find by key",
        |conn, id| orders::table.find(id).select(Order::as_select()).get_result(conn),
        |db, id| db.find_unique::<Order>(orders::table.find(id)).unwrap().unwrap(),
    );
    compare(
        "Create",
        |conn, _| {
            diesel::insert_into(orders::table)
                .values(new_order())
                .returning(Order::as_returning())
                .get_result(conn)
        },
        |db, _| db.create(new_order()).unwrap(),
    );
}
