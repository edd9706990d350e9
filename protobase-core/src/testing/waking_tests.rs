//! The worker is woken by each commit that may have written, and by nothing else.

use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;

use super::TestDatabase;
use crate::db::{Db, DbContext, ListenerSetup};
use crate::signal::Signal;
use crate::store::{Schemas, Store};

#[test]
fn only_a_committed_write_wakes_the_worker() {
    let database = TestDatabase::new();
    crate::migrate::install(&mut database.connect(), &Schemas::default(), &[], None).unwrap();
    database.execute("create table t ()");
    let (store, committed) = (Store::open(database.pool()).unwrap(), Signal::default());
    let context =
        DbContext::new(store, committed.clone(), vec![], vec![], ListenerSetup::default()).unwrap();
    let woken = || committed.wait(Duration::ZERO);
    let write = || diesel::sql_query("insert into t default values");
    let read = |db: &mut Db| diesel::sql_query("select from t").execute(db);
    let db = &mut context.connect().unwrap();

    read(db).unwrap();
    db.transaction(read).unwrap();
    db.transaction(|db| write().execute(db).and(Err::<(), _>(diesel::NotFound))).unwrap_err();
    assert!(!woken());

    write().execute(db).unwrap();
    assert!(woken());
    db.batch_execute("insert into t default values").unwrap();
    assert!(woken());
    db.with_connection(|conn| write().execute(conn)).unwrap();
    assert!(woken());
    db.transaction(|db| db.transaction(|db| write().execute(db)).inspect(|_| assert!(!woken())))
        .unwrap();
    assert!(woken());
}
