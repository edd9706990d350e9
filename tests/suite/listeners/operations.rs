//! The operations with nobody listening.

use diesel::dsl::{count_star, max, sum};
use diesel::pg::Pg;
use diesel::sql_types::Bool;
use diesel::upsert::{excluded, on_constraint};

use super::fixture::*;

fn three_users() -> (TestDatabase, Protobase, Db) {
    let (database, app) = app(|app| app);
    database.execute("insert into users (email, logins) values ('a', 1), ('b', 1), ('c', 5)");
    let db = app.db().unwrap();
    (database, app, db)
}

#[test]
fn create_takes_drafts_and_diesels_values() {
    let (database, app) = app(|app| app);
    let mut db = app.db().unwrap();
    let borrowed = String::from("b");
    let first: User = db.create(UserDraft { logins: Some(2), ..user("a") }).unwrap();
    assert_eq!(first, User { id: 1, email: "a".into(), name: None, logins: 2, password: None });
    db.create::<User>(NewUser { email: &borrowed }).unwrap();
    db.create::<User>(&NewUser { email: "c" }).unwrap();
    db.create::<User>((users::email.eq("d"), users::logins.eq(1))).unwrap();
    db.create::<User>(users::email.eq("e")).unwrap();
    db.create_many::<User>(&[NewUser { email: "f" }, NewUser { email: "g" }]).unwrap();
    assert_eq!(emails(&database), ["a", "b", "c", "d", "e", "f", "g"]);
}

#[test]
fn each_draft_gets_the_defaults_that_it_leaves_out() {
    let (database, app) = app(|app| app);
    let mut db = app.db().unwrap();
    let made: Vec<User> =
        db.create_many([user("a"), UserDraft { logins: Some(7), ..user("b") }]).unwrap();
    assert_eq!(made.iter().map(|user| user.logins).collect::<Vec<_>>(), [0, 7]);
    assert!(db.create_many::<User>(Vec::<NewUser>::new()).unwrap().is_empty());

    database.execute("alter table notes alter user_id set default 1");
    let blank = db.create_many::<Note>([NoteDraft::default(), NoteDraft::default()]).unwrap();
    assert_eq!(blank.iter().map(|note| note.id).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn update_takes_patches_expressions_and_changesets() {
    let (_database, _app, mut db) = three_users();
    let mut a: User = db.update(users::table.find(1), named("Ann")).unwrap();
    assert_eq!((a.name.as_deref(), a.logins), (Some("Ann"), 1));
    a.logins = 10;
    db.update::<User>(&a, &a).unwrap();
    let by_email = users::table.filter(users::email.eq("a"));
    assert_eq!(
        db.update::<User>(by_email, users::logins.eq(users::logins + 1)).unwrap().logins,
        11
    );
    let cleared = UserPatch { name: Some(None), ..Default::default() };
    assert_eq!(db.update::<User>(&a, cleared).unwrap().name, None);

    let boxed: Box<dyn BoxableExpression<users::table, Pg, SqlType = Bool>> =
        Box::new(users::logins.lt(6));
    assert_eq!(db.update_many::<User>(users::table.filter(boxed), named("x")).unwrap(), 2);
    let nothing = db.update::<User>(&a, UserPatch::default()).unwrap_err();
    assert!(nothing.to_string().contains("no changes to save"), "{nothing}");
}

#[test]
fn an_operation_on_one_row_refuses_none_and_several() {
    let (database, app, mut db) = three_users();
    let several = users::table.filter(users::logins.eq(1));
    let none = users::table.filter(users::logins.eq(2));
    for _with_snapshots in [false, true] {
        for error in [
            db.update::<User>(several, named("x")).unwrap_err(),
            db.update::<User>(users::table, named("x")).unwrap_err(),
            db.delete::<User>(several).unwrap_err(),
            db.delete::<User>(users::table.find(1).or_filter(users::id.eq(2))).unwrap_err(),
            db.find_unique::<User>(several).unwrap_err(),
        ] {
            assert!(error.to_string().contains("is for one row, and several match"), "{error}");
        }
        for error in [
            db.update::<User>(none, named("x")).unwrap_err(),
            db.update::<User>(users::table.find(9), named("x")).unwrap_err(),
            db.delete::<User>(none).unwrap_err(),
        ] {
            assert!(matches!(error, Error::Database(diesel::NotFound)), "{error}");
        }
        app.listen(Listener::on("entity", |_| Ok(()))).unwrap();
    }
    assert_eq!(database.value("select count(*) from users where name is null"), "3");
}

#[test]
fn a_key_that_only_the_schema_claims_is_not_trusted() {
    let database = database();
    database.execute("alter table notes drop constraint notes_pkey");
    database.execute("insert into notes values (1, 1), (1, 2)");
    let mut db = builder(&database).build().unwrap().db().unwrap();
    let error = db.delete::<Note>(notes::table.find(1)).unwrap_err();
    assert!(error.to_string().contains("several match"), "{error}");
    assert_eq!(database.value("select count(*) from notes"), "2");
}

#[test]
fn delete_returns_the_row_or_the_count() {
    let (database, _app, mut db) = three_users();
    assert_eq!(db.delete::<User>(users::table.filter(users::logins.eq(5))).unwrap().email, "c");
    assert_eq!(db.delete_many::<User>(users::table).unwrap(), 2);
    assert!(emails(&database).is_empty());
}

#[test]
fn upsert_takes_diesels_conflict_targets() {
    let (_database, _app, mut db) = three_users();
    let add = users::logins.eq(users::logins + excluded(users::logins));
    let two = |email| UserDraft { logins: Some(2), ..user(email) };
    assert_eq!(db.upsert::<User>(users::email, two("c"), add).unwrap().logins, 7);
    assert_eq!(db.upsert::<User>(users::email, two("d"), add).unwrap().logins, 2);
    let by_name = on_constraint("users_email_key");
    assert_eq!(db.upsert::<User>(by_name, NewUser { email: "a" }, named("A")).unwrap().id, 1);
}

#[test]
fn reads_take_plain_boxed_and_joined_queries() {
    let (database, _app, mut db) = three_users();
    database.execute("insert into notes (user_id, body) values (2, 'hello')");
    let ids = |users: Vec<User>| users.iter().map(|user| user.id).collect::<Vec<_>>();
    let newest = users::table.order(users::id.desc());
    let boxed = || newest.into_boxed().filter(users::logins.eq(1));
    let joined = users::table.inner_join(notes::table).filter(notes::body.eq("hello"));

    assert_eq!(ids(db.find_many(newest.limit(2)).unwrap()), [3, 2]);
    assert_eq!(ids(db.find_many(boxed()).unwrap()), [2, 1]);
    assert_eq!(ids(db.find_many(joined).unwrap()), [2]);
    assert_eq!(db.find_first::<User>(boxed()).unwrap().unwrap().id, 2);
    assert_eq!(db.find_unique::<User>(users::table.find(3)).unwrap().unwrap().email, "c");
    assert_eq!(db.find_unique::<User>(users::table.find(4).for_update()).unwrap(), None);
    assert_eq!(db.count::<User>(users::table).unwrap(), 3);
    assert_eq!(db.count::<User>(boxed()).unwrap(), 2);
    assert_eq!(db.count::<User>(joined).unwrap(), 1);
    assert!(db.exists::<User>(users::table.find(1)).unwrap());
    assert!(!db.exists::<User>(users::table.find(4)).unwrap());
}

#[test]
fn aggregates_are_one_row_or_groups() {
    let (_database, _app, mut db) = three_users();
    let totals = users::table.select((sum(users::logins), max(users::id)));
    assert_eq!(db.aggregate::<User, _>(totals).ok(), Some((Some(7i64), Some(3))));
    let groups = users::table.group_by(users::logins).select((users::logins, count_star()));
    let counted: Vec<(i32, i64)> =
        db.aggregate_groups::<User, _>(groups.order(users::logins)).unwrap();
    assert_eq!(counted, [(1, 2), (5, 1)]);
    let as_one = db.aggregate::<User, (i32, i64)>(groups).unwrap_err();
    assert!(as_one.to_string().contains("`aggregate_groups`"));
}

#[test]
fn a_model_that_nobody_listens_to_costs_one_statement() {
    let heard = Heard::default();
    let (_database, app) = app(|app| {
        ["before.Note", "after.Note", "entity.Note"]
            .into_iter()
            .fold(app, |app, pattern| app.listen(heard.names(pattern)))
    });
    let mut db = app.db().unwrap();
    let statements = Heard::statements(&mut db);
    db.create::<User>(user("a")).unwrap();
    db.create_many::<User>([user("b"), user("c")]).unwrap();
    db.upsert::<User>(users::email, user("a"), named("A")).unwrap();
    assert_eq!(statements.take(), ["INSERT"; 3]);
    db.update::<User>(users::table.find(1), named("x")).unwrap();
    db.update::<User>(users::table.filter(users::email.eq("b")), named("x")).unwrap();
    db.update_many::<User>(users::table, named("y")).unwrap();
    assert_eq!(statements.take(), ["UPDATE"; 3]);
    db.find_unique::<User>(users::table.find(1)).unwrap();
    db.find_first::<User>(users::table).unwrap();
    db.find_many::<User>(users::table).unwrap();
    db.count::<User>(users::table).unwrap();
    db.exists::<User>(users::table).unwrap();
    db.aggregate::<User, i64>(users::table.count()).unwrap();
    assert_eq!(statements.take(), ["SELECT"; 6]);
    db.delete::<User>(users::table.find(1)).unwrap();
    db.delete_many::<User>(users::table).unwrap();
    db.delete::<Seat>(seats::table.find(("none", 1))).unwrap_err();
    assert_eq!(statements.take(), ["DELETE"; 3]);
    assert!(heard.drained(&app).is_empty());
}

#[test]
fn old_rows_are_read_only_for_a_listener_of_updates() {
    let (_database, app, mut db) = three_users();
    let statements = Heard::statements(&mut db);
    app.listen(Listener::on("entity.User.deleted", |_| Ok(()))).unwrap();
    app.listen(Listener::on("after", |_| Ok(()))).unwrap();
    db.update_many::<User>(users::table, named("x")).unwrap();
    assert_eq!(statements.take(), ["UPDATE"]);
    app.listen(Listener::on("entity.User.updated", |_| Ok(()))).unwrap();
    db.update_many::<User>(users::table, named("x")).unwrap();
    assert_eq!(statements.take(), ["BEGIN", "SELECT", "UPDATE", "COMMIT"]);
}
