//! Order, options, custom events, chains, and mistakes in patterns.

use super::fixture::*;

fn count(app: &Protobase) {
    app.db().unwrap().count::<User>(users::table).unwrap();
}

#[test]
fn order_is_priority_then_breadth_then_registration() {
    let heard = Heard::default();
    let labelled = |pattern: &str, label: &'static str| heard.on(pattern, move |_| label.into());
    let (_database, app) = app(|app| {
        app.listen(labelled("before.User.count", "low").priority(-1))
            .listen(labelled("before", "phase"))
            .listen(labelled("before.count", "operation"))
            .listen(labelled("before.User", "model"))
            .listen(labelled("before.User.count", "exact"))
            .listen(labelled("before", "high").priority(1))
    });
    app.listen(labelled("before.User.count", "exact, later")).unwrap();
    count(&app);
    let order = ["high", "exact", "exact, later", "model", "operation", "phase", "low"];
    assert_eq!(heard.take(), order);
}

#[test]
fn phases_run_in_order_and_only_after_is_off_the_callers_thread() {
    let (heard, caller) = (Heard::default(), std::thread::current().id());
    let (_database, app) = app(|app| {
        ["after", "entity", "before"].into_iter().fold(app, |app, phase| {
            app.listen(heard.on(phase, move |ctx| {
                format!("{} {}", ctx.phase(), std::thread::current().id() == caller)
            }))
        })
    });
    app.db().unwrap().create::<User>(user("a")).unwrap();
    assert_eq!(heard.drained(&app), ["before true", "entity true", "after false"]);
}

#[test]
fn once_is_once_among_threads_and_rows() {
    let heard = Heard::default();
    let (_database, app) = app(|app| app.listen(heard.names("entity").once()));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let mut db = app.db().unwrap();
            let rows = (0..3).map(move |row| user(&format!("{thread} {row}")));
            scope.spawn(move || db.create_many::<User>(rows).unwrap());
        }
    });
    assert_eq!(heard.take(), ["entity.User.created"]);
}

#[test]
fn a_rollback_does_not_use_up_a_non_blocking_once() {
    let heard = Heard::default();
    let first = heard.on(after::<User, Create>(), |ctx| ctx.result.email.clone()).once();
    let (_database, app) = app(|app| app.listen(first));
    let mut db = app.db().unwrap();
    db.test_transaction(|db| db.create::<User>(user("undone")));
    db.create::<User>(user("first")).unwrap();
    db.create::<User>(user("second")).unwrap();
    assert_eq!(heard.drained(&app), ["first"]);
}

#[test]
fn a_removed_listener_hears_nothing() {
    let heard = Heard::default();
    let early = heard.names("before");
    let early_handle = early.handle();
    let (_database, app) = app(|app| app.listen(early));
    let late_handle = app.listen(heard.names("after")).unwrap();
    count(&app);
    assert_eq!(heard.drained(&app), ["before.User.count", "after.User.count"]);
    early_handle.remove();
    count(&app);
    assert_eq!(heard.drained(&app), ["after.User.count"]);
    late_handle.remove();
    count(&app);
    assert!(heard.drained(&app).is_empty());
}

#[test]
fn custom_events_go_by_type_and_block_by_default() {
    struct Shipped(u32);
    struct Returned;

    let heard = Heard::default();
    let (_database, app) = app(|app| {
        app.listen(heard.on(custom::<Shipped>(), |ctx| format!("now {}", ctx.event.0)))
            .listen(
                heard
                    .on(custom::<Shipped>(), |ctx| format!("later {}", ctx.event.0))
                    .blocking(false),
            )
            .on(custom::<Returned>(), |_| Err(Refused("too late").into()))
            .listen(heard.names("after"))
    });
    app.db().unwrap().test_transaction(|db| db.emit(Shipped(1)));
    app.emit(Shipped(2)).unwrap();
    app.emit("nobody listens").unwrap();
    assert_eq!(app.emit(Returned).unwrap_err().veto(), Some(&Refused("too late")));
    assert_eq!(heard.drained(&app), ["now 1", "now 2", "later 2"]);
}

#[test]
fn a_veto_further_down_a_chain_keeps_its_type() {
    let (database, app) = app(|app| {
        app.on(created::<User>(), |ctx| {
            Ok(ctx.db.create::<Note>(notes::user_id.eq(ctx.after.id)).map(drop)?)
        })
        .on("before.Note.create", |_| Err(Refused("no notes").into()))
    });
    let error = app.db().unwrap().create::<User>(user("a")).unwrap_err();
    assert_eq!(error.veto(), Some(&Refused("no notes")));
    assert!(emails(&database).is_empty());
}

#[test]
fn a_chain_may_be_long_but_not_endless() {
    let (database, app) = app(|app| {
        app.on(updated::<User>(), |ctx| {
            if ctx.after.logins != 10 {
                ctx.db.update::<User>(ctx.after, users::logins.eq(users::logins + 1))?;
            }
            Ok(())
        })
    });
    let mut db = app.db().unwrap();
    let ann: User = db.create(user("ann")).unwrap();
    let error = db.update::<User>(&ann, users::logins.eq(11)).unwrap_err().to_string();
    assert!(error.starts_with("listeners set each other off more than 16 deep, at `User.update`"));
    db.update::<User>(&ann, users::logins.eq(1)).unwrap();
    assert_eq!(database.value("select logins from users"), "10");
}

#[test]
fn a_panic_is_a_veto_and_poisons_nothing() {
    let (database, app) = app(|app| {
        app.on(created::<User>(), |ctx| {
            ctx.db.transaction(|db| {
                db.create::<Note>(notes::user_id.eq(1))?;
                assert_ne!(ctx.after.email, "bad", "on purpose");
                Ok(())
            })
        })
    });
    let mut db = app.db().unwrap();
    for _more_often_than_the_depth_limit in 0..20 {
        let error = db.create::<User>(user("bad")).unwrap_err().to_string();
        assert!(error.contains("it panicked") && error.contains("on purpose"), "{error}");
    }
    db.create::<User>(user("good")).unwrap();
    assert_eq!(emails(&database), ["good"]);
    assert_eq!(database.value("select count(*) from notes"), "1");
}

#[test]
fn build_checks_patterns_and_options() {
    let database = database();
    let refusal = |app: Builder| app.build().unwrap_err().to_string();
    for (pattern, remedy) in [
        ("afer.User", "unknown phase `afer`: did you mean `after`?"),
        ("after.Usr.create", "did you mean `User`?"),
        ("after.User.find_many", "unknown operation `find_many`: did you mean `findMany`?"),
        ("entity.User.update", "unknown verb `update`: did you mean `updated`?"),
        ("after..create", "is not a pattern"),
    ] {
        let error = refusal(builder(&database).on(pattern, |_| Ok(())));
        assert!(error.starts_with(&format!("cannot listen to {pattern:?}")), "{error}");
        assert!(error.contains(remedy), "{error}");
    }
    let detached = Listener::on("before", |_| Ok(())).blocking(false);
    assert!(refusal(builder(&database).listen(detached)).contains("cannot be non-blocking"));
    assert!(refusal(builder(&database).listener_queue(0, 1)).contains("0 places"));
}
