//! `db` as a plain Diesel connection.

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::sql_types::{Bool, Text};

use super::fixture::*;

const ALICE: &str = r#"{"id":"alice","roles":["admin"]}"#;

fn alice(app: &Protobase) -> Db {
    app.db().unwrap().acting_as(Actor::new("alice", ["admin"]))
}

fn insert(email: &str, conn: &mut impl Connection<Backend = diesel::pg::Pg>) -> QueryResult<usize> {
    diesel::insert_into(users::table).values(users::email.eq(email)).execute(conn)
}

fn writers(database: &TestDatabase) -> Vec<String> {
    database.column("select coalesce(written_by, '') from users order by id")
}

#[test]
fn every_way_of_writing_carries_the_actor() {
    let (database, app) = app(|app| app);
    database.execute(
        "create function enrol() returns bool language sql
         as $$ insert into users (email) values ('function') returning true $$",
    );
    let mut db = alice(&app);
    insert("lone", &mut db).unwrap();
    db.transaction(|db| db.transaction(|db| insert("savepoint", db))).unwrap();
    db.build_transaction().serializable().run(|db| insert("serializable", db)).unwrap();
    db.batch_execute("insert into users (email) values ('script')").unwrap();
    db.batch_execute("begin; insert into users (email) values ('script 2'); commit").unwrap();
    db.with_connection(|conn: &mut PgConnection| insert("lent", conn)).unwrap();
    diesel::select(sql::<Bool>("enrol()")).get_result::<bool>(&mut db).unwrap();
    db.create::<User>(user("operation")).unwrap();
    assert_eq!(writers(&database), [ALICE; 8]);
}

#[test]
fn the_actor_does_not_stay_on_the_connection() {
    let database = database();
    let pool = protobase::Pool::builder().max_size(1);
    let pool = pool.build(diesel::r2d2::ConnectionManager::new(database.url())).unwrap();
    let app = Protobase::builder(pool).build().unwrap();
    insert("a", &mut alice(&app)).unwrap();
    alice(&app).batch_execute("insert into users (email) values ('b')").unwrap();
    insert("c", &mut app.db().unwrap()).unwrap();
    assert_eq!(writers(&database), [ALICE, ALICE, ""]);
}

#[test]
fn an_actor_is_only_text() {
    let (database, app) = app(|app| app);
    let id = "o'; drop table users; -- \\ \" é {table}";
    insert("a", &mut app.db().unwrap().acting_as(Actor::with_id(id))).unwrap();
    assert_eq!(database.value("select written_by::json ->> 'id' from users"), id);
}

#[test]
fn the_actor_rides_with_begin_and_reads_need_no_transaction() {
    let (_database, app) = app(|app| app);
    let mut db = alice(&app);
    let statements = Heard::statements(&mut db);
    insert("a", &mut db).unwrap();
    users::table.filter(users::id.eq_any([1, 2])).count().get_result::<i64>(&mut db).unwrap();
    assert_eq!(statements.take(), ["BEGIN", "INSERT", "COMMIT", "SELECT"]);
}

#[test]
fn another_connection_can_set_the_actor() {
    let (database, app) = app(|app| app);
    let mut conn = database.connect();
    conn.transaction(|conn| {
        app.set_actor(&Actor::new("alice", ["admin"])).execute(conn)?;
        insert("a", conn)
    })
    .unwrap();
    insert("b", &mut conn).unwrap();
    assert_eq!(writers(&database), [ALICE, ""]);
}

#[test]
fn a_test_transaction_follows_the_actor() {
    let (_database, app) = app(|app| app);
    let mut db = app.db().unwrap();
    db.begin_test_transaction().unwrap();
    let mut db = db.acting_as(Actor::new("alice", ["admin"]));
    let _ = db.transaction(|_| Err::<(), _>(diesel::NotFound));
    insert("a", &mut db).unwrap();
    let writer = users::table.select(sql::<Text>("written_by")).first::<String>(&mut db);
    assert_eq!(writer.unwrap(), ALICE);
}

#[test]
fn a_transaction_has_the_modes_asked_for() {
    let (_database, app) = app(|app| app);
    let mut db = alice(&app);
    let isolation = diesel::select(sql::<Text>("current_setting('transaction_isolation')"));
    let read =
        db.build_transaction().repeatable_read().run(|db| isolation.get_result::<String>(db));
    assert_eq!(read.unwrap(), "repeatable read");
    let write = db.build_transaction().read_only().run(|db| insert("a", db));
    assert!(write.unwrap_err().to_string().contains("read-only"));
}

#[test]
fn committing_an_aborted_transaction_is_an_error() {
    let (database, app) = app(|app| app);
    let mut db = alice(&app);
    let swallowing = db.transaction(|db| {
        insert("a", db)?;
        let _ = insert("a", db);
        QueryResult::Ok(())
    });
    assert!(swallowing.unwrap_err().to_string().contains("aborted"));
    db.transaction(|db| {
        insert("b", db)?;
        assert!(db.transaction(|db| insert("b", db)).is_err());
        QueryResult::Ok(())
    })
    .unwrap();
    assert_eq!(emails(&database), ["b"]);
}

#[test]
fn a_transaction_begun_in_sql_is_refused() {
    let (database, app) = app(|app| app);
    let mut db = alice(&app);
    let script = db.batch_execute("begin; insert into users (email) values ('a')");
    for refusal in [script.unwrap_err(), diesel::sql_query("BEGIN").execute(&mut db).unwrap_err()] {
        assert!(refusal.to_string().contains("use `db.transaction(..)`"));
    }
    insert("b", &mut db).unwrap();
    assert_eq!(emails(&database), ["b"]);
}

#[test]
fn a_panic_rolls_the_transaction_back() {
    let (database, app) = app(|app| app);
    let mut db = alice(&app);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        db.transaction::<(), Error, _>(|db| panic!("after {:?}", insert("a", db)))
    }));
    assert!(outcome.is_err());
    insert("b", &mut db).unwrap();
    assert_eq!(emails(&database), ["b"]);
}

#[test]
fn a_panic_in_a_lent_connections_own_transaction_leaves_none_open() {
    let (database, app) = app(|app| app);
    let mut db = alice(&app);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        db.with_connection(|conn| {
            conn.transaction::<(), Error, _>(|conn| panic!("after {:?}", insert("a", conn)))
        })
    }));
    assert!(outcome.is_err());
    insert("b", &mut db).unwrap();
    assert_eq!(emails(&database), ["b"]);
}

#[test]
fn save_changes_works() {
    let (_database, app) = app(|app| app);
    let mut db = alice(&app);
    let mut changed: User = db.create(user("a")).unwrap();
    changed.logins = 3;
    assert_eq!(changed.save_changes::<User>(&mut db).unwrap().logins, 3);
}
