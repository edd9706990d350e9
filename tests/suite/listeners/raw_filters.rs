//! Raw SQL in a caller's filter or a listener's never loosens the other.

use diesel::dsl::sql;
use diesel::sql_types::{Bool, Integer};

use super::fixture::*;

/// Users 1 and 3 are in the listener's scope, and 2 is not.
fn scoped() -> (TestDatabase, Protobase) {
    let (database, app) = app(|app| {
        app.on("before.User", |ctx| {
            let users = ctx.data_mut::<User>().unwrap();
            users.filter(sql::<Bool>("logins = 1 or logins = 5"));
            users.filter(sql::<Bool>("logins = 1 or logins = 2"));
            Ok(())
        })
    });
    database.execute(
        "insert into users (email, logins) values ('mine', 1), ('theirs', 2), ('other', 1), ('far', 5);
         insert into notes (user_id) values (1), (2)",
    );
    (database, app)
}

/// Each matches users 2 and 1.
const EITHER: [&str; 3] = [
    "users.id = 2 or users.id = 1",
    "(users.id = 2) or (users.id = 1)",
    "(users.id = 2 and '(' <> '') or (users.id = 1 and ')' <> '')",
];

#[test]
fn an_or_in_a_read_stays_within_the_scope() {
    let (_database, app) = scoped();
    let mut db = app.db().unwrap();
    let ids = |found: Vec<User>| Vec::from_iter(found.iter().map(|user| user.id));
    for raw in EITHER {
        let either = || users::table.filter(sql::<Bool>(raw));
        assert_eq!(ids(db.find_many(either()).unwrap()), [1], "{raw}");
        assert_eq!(ids(db.find_many(either().into_boxed()).unwrap()), [1], "{raw}");
        assert_eq!(ids(db.find_many(either().inner_join(notes::table)).unwrap()), [1], "{raw}");
        assert_eq!(db.find_unique::<User>(either()).unwrap().unwrap().id, 1);
        assert_eq!(db.find_first::<User>(either().order(users::id.desc())).unwrap().unwrap().id, 1);
        assert_eq!(db.count::<User>(either()).unwrap(), 1);
        let logins = either().select(diesel::dsl::sum(users::logins));
        assert_eq!(db.aggregate::<User, Option<i64>>(logins).unwrap(), Some(1));
    }
    assert!(!db.exists::<User>(users::table.filter(sql::<Bool>("id = 2 or id = 4"))).unwrap());
}

#[test]
fn an_or_in_a_write_stays_within_the_scope() {
    for with_snapshots in [false, true] {
        let (database, app) = scoped();
        let locked = Heard::default();
        let rows =
            locked.on(before::<User, UpdateMany>(), |ctx| ctx.rows().unwrap().len().to_string());
        app.listen(rows.priority(-1)).unwrap();
        if with_snapshots {
            app.listen(Listener::on("entity", |_| Ok(()))).unwrap();
        }
        let mut db = app.db().unwrap();
        for raw in EITHER {
            let either = || users::table.filter(sql::<Bool>(raw));
            let restore = || database.execute("insert into users values (1, 'mine', null, 1)");
            assert_eq!(db.update_many::<User>(either(), named("x")).unwrap(), 1, "{raw}");
            assert_eq!(locked.take(), ["1"]);
            assert_eq!(db.update::<User>(either(), named("y")).unwrap().id, 1);
            assert_eq!(db.delete::<User>(either()).unwrap().id, 1);
            restore();
            assert_eq!(db.delete_many::<User>(either()).unwrap(), 1, "{raw}");
            restore();
        }
        let bound =
            sql::<Bool>("id = ").bind::<Integer, _>(2).sql(" or id = ").bind::<Integer, _>(1);
        assert_eq!(db.update::<User>(users::table.filter(bound), named("z")).unwrap().id, 1);
        assert!(db.upsert::<User>(users::email, user("theirs"), named("x")).is_err());
        let untouched = database.column("select email from users where name is null order by id");
        assert_eq!(untouched, ["theirs", "other", "far"]);
    }
}

#[test]
fn a_trailing_comment_does_not_swallow_the_scope() {
    let (database, app) = scoped();
    let mut db = app.db().unwrap();
    let commented = || users::table.filter(sql::<Bool>("id < 3 -- the first two"));
    assert!(db.find_many::<User>(commented()).is_err());
    assert_eq!(db.delete_many::<User>(commented()).unwrap(), 1);
    assert_eq!(emails(&database), ["theirs", "other", "far"]);
}

#[test]
fn a_scoped_write_with_raw_sql_still_uses_an_index() {
    let (database, app) = scoped();
    database.execute("insert into users (email, logins) select n, 1 from generate_series(1, 5000) n; analyze users");
    let mut db = app.db().unwrap();
    let scans = || {
        diesel::select(sql::<diesel::sql_types::BigInt>(
            "pg_stat_get_xact_numscans('users'::regclass)",
        ))
    };
    db.transaction::<_, Error, _>(|db| {
        let before: i64 = scans().get_result(db)?;
        assert_eq!(
            db.update_many::<User>(users::table.filter(sql::<Bool>(EITHER[0])), named("x"))?,
            1
        );
        assert_eq!(scans().get_result::<i64>(db)?, before);
        Ok(())
    })
    .unwrap();
}
