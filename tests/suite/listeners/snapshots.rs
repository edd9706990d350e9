//! Entity snapshots under concurrent writers.

use std::sync::{Arc, Mutex};

use protobase_tests::waiting::eventually;

use super::fixture::*;

const KEY: (seats::hall, seats::number) = (seats::hall, seats::number);

type Pairs = Arc<Mutex<Vec<(Option<Seat>, Option<Seat>)>>>;

fn recording_app() -> (TestDatabase, Protobase, Pairs) {
    let pairs = Pairs::default();
    let recorder = pairs.clone();
    let (database, app) = app(|app| {
        app.on("entity.Seat", move |ctx| {
            recorder.lock().unwrap().push((ctx.before().cloned(), ctx.after().cloned()));
            Ok(())
        })
    });
    (database, app, pairs)
}

fn seat(hall: &str, version: i32) -> SeatDraft {
    SeatDraft { hall: Some(hall.into()), number: Some(1), version: Some(version) }
}

/// Every write adds 1, so an exact `before` is `after` less 1, and no version is written twice.
#[test]
fn are_exact_among_racing_writers() {
    const ROUNDS: i32 = 40;
    let (database, app, pairs) = recording_app();
    let next = seats::version.eq(seats::version + 1);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let mut db = app.db().unwrap();
            scope.spawn(move || {
                for hall in (0..ROUNDS).map(|round| format!("hall {}", round / 4)) {
                    db.upsert::<Seat>(KEY, seat(&hall, 1), next).unwrap();
                    let by_key = seats::table.find((&hall, 1));
                    let by_hall = seats::table.filter(seats::hall.eq(&hall));
                    match writer {
                        0 => drop(db.update::<Seat>(by_key, next).unwrap()),
                        1 => assert_eq!(db.update_many::<Seat>(by_hall, next).unwrap(), 1),
                        2 => drop(db.upsert::<Seat>(KEY, seat(&hall, 1), next).unwrap()),
                        _ => assert_eq!(diesel::update(by_key).set(next).execute(&mut db), Ok(1)),
                    }
                }
            });
        }
    });
    let mut written = std::collections::HashSet::new();
    for (before, after) in pairs.lock().unwrap().drain(..) {
        let after = after.unwrap();
        let expected =
            (after.version > 1).then(|| Seat { version: after.version - 1, ..after.clone() });
        assert_eq!(before, expected);
        assert!(written.insert((after.hall, after.version)));
    }
    assert_eq!(written.len(), 7 * ROUNDS as usize);
    assert_eq!(
        database.value(r#"select sum(version) from "Venue".seats"#),
        (8 * ROUNDS).to_string()
    );
}

/// The versions before and after, when the operation has had to wait for the other statement.
fn behind(other: &str, operation: fn(&mut Db)) -> Vec<(Option<i32>, Option<i32>)> {
    let (database, app, pairs) = recording_app();
    database.execute(r#"insert into "Venue".seats values ('a', 1, 1)"#);
    std::thread::scope(|scope| {
        let overtaking = database.connect().transaction(|conn| {
            diesel::sql_query(other).execute(conn)?;
            scope.spawn(|| operation(&mut app.db().unwrap()));
            let waiting = "select count(*) from pg_stat_activity
                where datname = current_database() and wait_event_type = 'Lock'";
            eventually("the operation waits", || database.value(waiting) != "0");
            QueryResult::Ok(())
        });
        overtaking.unwrap();
    });
    let version = |seat: Option<Seat>| seat.map(|seat| seat.version);
    pairs.lock().unwrap().drain(..).map(|(old, new)| (version(old), version(new))).collect()
}

const UPDATE: &str = r#"update "Venue".seats set version = 5"#;

#[test]
fn an_update_sees_the_write_that_it_waited_for() {
    let update: fn(&mut Db) = |db| {
        let unsold = seats::table.filter(seats::version.lt(6));
        db.update_many::<Seat>(unsold, seats::version.eq(9)).unwrap();
    };
    assert_eq!(behind(UPDATE, update), [(Some(5), Some(9))]);
    let new_key = r#"update "Venue".seats set number = 2, version = 5"#;
    assert_eq!(behind(new_key, update), [(Some(5), Some(9))]);
    assert_eq!(behind(r#"update "Venue".seats set version = 6"#, update), []);
}

#[test]
fn an_upsert_sees_the_write_that_it_waited_for() {
    let of_a: fn(&mut Db) =
        |db| drop(db.upsert::<Seat>(KEY, seat("a", 7), seats::version.eq(9)).unwrap());
    let of_b: fn(&mut Db) =
        |db| drop(db.upsert::<Seat>(KEY, seat("b", 7), seats::version.eq(9)).unwrap());
    assert_eq!(behind(UPDATE, of_a), [(Some(5), Some(9))]);
    assert_eq!(behind(r#"delete from "Venue".seats"#, of_a), [(None, Some(7))]);
    assert_eq!(
        behind(r#"insert into "Venue".seats values ('b', 1, 5)"#, of_b),
        [(Some(5), Some(9))]
    );
}

#[test]
fn a_delete_sees_the_write_that_it_waited_for() {
    let delete: fn(&mut Db) = |db| drop(db.delete::<Seat>(seats::table).unwrap());
    assert_eq!(behind(UPDATE, delete), [(Some(5), None)]);
}
