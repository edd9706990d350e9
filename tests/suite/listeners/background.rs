//! Non-blocking listeners.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::fixture::*;

fn welcome(heard: &Heard) -> Listener {
    heard.on(after::<User, Create>(), |ctx| ctx.result.email.clone())
}

/// A listener that, for each event, says that it has started and waits to be let go.
fn gate() -> (Listener, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((start, started), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let listener = Listener::on("after.Note", move |_| {
        start.send(())?;
        Ok(released.lock().unwrap().recv_timeout(PATIENCE)?)
    });
    (listener, started, release)
}

#[test]
fn they_run_only_after_the_outermost_commit() {
    let heard = Heard::default();
    let entity = heard.on(created::<User>(), |ctx| format!("row {}", ctx.after.email));
    let (_database, app) = app(|app| app.listen(welcome(&heard)).listen(entity.blocking(false)));
    let mut db = app.db().unwrap();
    db.transaction::<_, Error, _>(|db| {
        db.create::<User>(user("a"))?;
        db.transaction(|db| db.create::<User>(user("b")))?;
        let undone = db.transaction::<(), Error, _>(|db| {
            db.transaction(|db| db.create::<User>(user("released, then undone")))?;
            Err(diesel::NotFound.into())
        });
        assert!(undone.is_err());
        assert!(heard.drained(&app).is_empty());
        db.create::<User>(user("c"))
    })
    .unwrap();
    assert_eq!(heard.drained(&app), ["row a", "a", "row b", "b", "row c", "c"]);
}

#[test]
fn they_never_run_for_what_was_not_committed() {
    let heard = Heard::default();
    let (database, app) = app(|app| app.listen(welcome(&heard)));
    database
        .execute("alter table notes add foreign key (user_id) references users initially deferred");
    let mut db = app.db().unwrap();
    type Ending = fn(&mut Db) -> Result<(), Error>;
    let endings: [Ending; 5] = [
        |_| Err(diesel::NotFound.into()),
        |db| db.create::<User>(user("a")).map(drop).or(Ok(())),
        |db| {
            db.with_connection(|conn| {
                diesel::sql_query("nonsense").execute(conn).map(drop).or(Ok(()))
            })
        },
        |db| db.create::<Note>(notes::user_id.eq(99)).map(drop),
        |db| Ok(diesel::sql_query("rollback").execute(db).map(drop)?),
    ];
    for ending in endings {
        let outcome = db.transaction(|db| db.create::<User>(user("a")).and_then(|_| ending(db)));
        assert!(outcome.is_err());
    }
    db.transaction::<_, Error, _>(|db| {
        let aborted = db.transaction::<_, Error, _>(|db| {
            db.create::<User>(user("a"))?;
            Ok(db.create::<User>(user("a")).is_ok())
        });
        assert!(aborted.is_err());
        db.create::<User>(user("kept"))
    })
    .unwrap();
    assert_eq!(heard.drained(&app), ["kept"]);
    assert_eq!(emails(&database), ["kept"]);
}

#[test]
fn they_have_the_actor_and_a_connection_of_their_own() {
    let (database, app) = app(|app| {
        app.on(after::<Note, Create>(), |ctx| {
            let seen = ctx.db.count::<Note>(notes::table)?;
            ctx.db.create::<User>(user(&format!("saw {seen}")))?;
            Ok(())
        })
    });
    let mut db = app.db().unwrap().acting_as(Actor::with_id("alice"));
    db.create::<Note>(notes::user_id.eq(1)).unwrap();
    assert!(app.drain_listeners(PATIENCE));
    let written = "select email || ' ' || (written_by::json ->> 'id') from users";
    assert_eq!(database.value(written), "saw 1 alice");
}

#[test]
fn an_error_or_a_panic_stops_nothing_else() {
    let heard = Heard::default();
    let (_database, app) = app(|app| {
        app.listen(Listener::on("after", |_| Err("failed".into())).priority(2))
            .listen(Listener::on("after", |_| panic!("on purpose")).priority(1))
            .listen(welcome(&heard))
    });
    for email in ["a", "b"] {
        app.db().unwrap().create::<User>(user(email)).unwrap();
    }
    assert_eq!(heard.drained(&app), ["a", "b"]);
}

#[test]
fn a_full_queue_makes_the_writer_do_the_work() {
    let heard = Heard::default();
    let (gate, started, release) = gate();
    let (_database, app) = app(|app| app.listener_queue(2, 1).listen(gate).listen(welcome(&heard)));
    let mut db = app.db().unwrap();
    db.count::<Note>(notes::table).unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    for email in ["queued", "queued too", "overflow"] {
        db.create::<User>(user(email)).unwrap();
    }
    assert_eq!(heard.take(), ["overflow"]);
    assert!(!app.drain_listeners(Duration::from_millis(1)));
    release.send(()).unwrap();
    assert_eq!(heard.drained(&app), ["queued", "queued too"]);
}

/// An application whose listeners are still busy with three writes.
fn behind_with(heard: &Heard) -> (TestDatabase, Protobase) {
    let slow = Listener::on("after", |ctx| {
        Ok(diesel::sql_query("select pg_sleep(0.2)").execute(ctx.db).map(drop)?)
    });
    let (database, app) = app(|app| app.listen(slow.priority(1)).listen(welcome(heard)));
    for email in ["a", "b", "c"] {
        app.db().unwrap().create::<User>(user(email)).unwrap();
    }
    (database, app)
}

#[test]
fn dropping_the_application_drains_the_queue() {
    let heard = Heard::default();
    let (_database, app) = behind_with(&heard);
    drop(app);
    assert_eq!(heard.take(), ["a", "b", "c"]);
}

#[test]
fn shutting_a_worker_down_drains_the_queue() {
    let heard = Heard::default();
    let (_database, app) = behind_with(&heard);
    app.start().unwrap().shutdown();
    assert_eq!(heard.take(), ["a", "b", "c"]);
}

#[test]
fn one_that_uses_no_connection_takes_none() {
    let (database, heard) = (database(), Heard::default());
    let pool = protobase::Pool::builder().max_size(1);
    let pool = pool.build(diesel::r2d2::ConnectionManager::new(database.url())).unwrap();
    let app = Protobase::builder(pool).listen(welcome(&heard)).build().unwrap();
    let mut holder = app.db().unwrap();
    holder.create::<User>(user("a")).unwrap();
    assert_eq!(heard.drained(&app), ["a"]);
}

#[test]
fn a_cycle_among_them_ends() {
    let (database, app) = app(|app| {
        app.on(after::<Note, Create>(), |ctx| {
            Ok(ctx.db.create::<Note>(notes::user_id.eq(1)).map(drop)?)
        })
    });
    app.db().unwrap().create::<Note>(notes::user_id.eq(1)).unwrap();
    assert!(app.drain_listeners(PATIENCE));
    assert_eq!(database.value("select count(*) from notes"), "16");
}
