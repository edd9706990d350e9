use super::fixture::*;

fn describe(ctx: &mut AnyContext) -> String {
    let show = |user: Option<&User>| match user {
        Some(user) => format!("{}:{}:{}", user.id, user.email, user.logins),
        None => "-".into(),
    };
    format!("{} {} {}", ctx.action(), show(ctx.before()), show(ctx.after()))
}

#[test]
fn each_affected_row_gives_one_event() {
    let heard = Heard::default();
    let (_database, app) = app(|app| app.listen(heard.on("entity.User", describe)));
    let mut db = app.db().unwrap();
    let one_more = users::logins.eq(users::logins + 1);

    db.create::<User>(NewUser { email: "a" }).unwrap();
    db.create_many::<User>([user("b"), user("c")]).unwrap();
    assert_eq!(heard.take(), ["created - 1:a:0", "created - 2:b:0", "created - 3:c:0"]);

    db.update::<User>(users::table.find(1), one_more).unwrap();
    assert_eq!(heard.take(), ["updated 1:a:0 1:a:1"]);
    let new_keys = users::id.eq(users::id * -1 + 20);
    assert_eq!(db.update_many::<User>(users::table.filter(users::id.gt(1)), new_keys).unwrap(), 2);
    let mut events = heard.take();
    events.sort();
    assert_eq!(events, ["updated 2:b:0 18:b:0", "updated 3:c:0 17:c:0"]);

    db.transaction::<_, Error, _>(|db| {
        db.upsert::<User>(users::email, user("a"), (one_more, users::id.eq(30)))?;
        db.upsert::<User>(users::email, user("d"), one_more)?;
        db.upsert::<User>(users::email, user("d"), one_more)
    })
    .unwrap();
    assert_eq!(heard.take(), ["updated 1:a:1 30:a:2", "created - 5:d:0", "updated 5:d:0 5:d:1"]);

    db.delete::<User>(users::table.find(5)).unwrap();
    assert_eq!(heard.take(), ["deleted 5:d:1 -"]);
    assert_eq!(db.delete_many::<User>(users::table).unwrap(), 3);
    assert_eq!(heard.take().len(), 3);
    assert_eq!(db.update_many::<User>(users::table, one_more).unwrap(), 0);
    assert!(heard.take().is_empty());
}

#[test]
fn each_pattern_hears_its_share() {
    let patterns = ["entity.User.created", "entity.User", "entity.created", "entity"];
    let heard = patterns.map(|_| Heard::default());
    let (_database, app) = app(|app| {
        patterns.iter().zip(&heard).fold(app, |app, (pattern, to)| app.listen(to.names(pattern)))
    });
    let mut db = app.db().unwrap();
    db.upsert::<User>(users::email, user("a"), named("A")).unwrap();
    db.upsert::<User>(users::email, user("a"), named("A")).unwrap();
    db.create::<Note>(notes::user_id.eq(1)).unwrap();
    db.delete_many::<Note>(notes::table).unwrap();
    let all = [
        "entity.User.created",
        "entity.User.updated",
        "entity.Note.created",
        "entity.Note.deleted",
    ];
    assert_eq!(heard[0].take(), [all[0]]);
    assert_eq!(heard[1].take(), [all[0], all[1]]);
    assert_eq!(heard[2].take(), [all[0], all[2]]);
    assert_eq!(heard[3].take(), all);
}

#[test]
fn they_have_whole_models_and_run_in_the_transaction() {
    let (database, app) = app(|app| {
        app.on(updated::<User>(), |ctx| {
            assert_eq!(ctx.before.password.as_deref(), Some("secret"));
            let body = format!("{} to {}", ctx.before.email, ctx.after.email);
            ctx.db.create::<Note>((notes::user_id.eq(ctx.after.id), notes::body.eq(body)))?;
            if ctx.after.email == "b!" { Err(Refused("not b").into()) } else { Ok(()) }
        })
    });
    database.execute("insert into users (email, password) values ('a', 'secret'), ('b', 'secret')");
    let mut db = app.db().unwrap();
    let shout = users::email.eq(users::email.concat("!"));
    let error = db.update_many::<User>(users::table, shout).unwrap_err();
    assert_eq!(error.veto(), Some(&Refused("not b")));
    db.update::<User>(users::table.find(1), shout).unwrap();
    assert_eq!(emails(&database), ["a!", "b"]);
    assert_eq!(database.column("select body from notes"), ["a to a!"]);
}

#[test]
fn rows_in_several_partitions_are_paired_even_when_they_move() {
    let heard = Heard::default();
    let pair = heard.on(updated::<Seat>(), |ctx| {
        assert_eq!(ctx.after.hall, format!("{}x", ctx.before.hall));
        assert_eq!((ctx.after.number, ctx.after.version), (ctx.before.number, ctx.before.version));
        ctx.before.version.to_string()
    });
    let (database, app) = app(|app| app.listen(pair));
    database
        .execute(r#"insert into "Venue".seats select n % 9, n, n from generate_series(1, 2000) n"#);
    let half = seats::table.filter(seats::number.le(1000));
    let moved =
        app.db().unwrap().update_many::<Seat>(half, seats::hall.eq(seats::hall.concat("x")));
    assert_eq!(moved.unwrap(), 1000);
    assert_eq!(heard.take().into_iter().collect::<std::collections::HashSet<_>>().len(), 1000);
}
