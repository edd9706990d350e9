use diesel::dsl::sum;

use super::fixture::*;

fn lowercase_emails(app: Builder) -> Builder {
    app.on(before::<User, Create>(), |ctx| {
        ctx.data.draft_mut()?.email.iter_mut().for_each(|email| email.make_ascii_lowercase());
        Ok(())
    })
}

#[test]
fn every_operation_has_a_before_and_an_after() {
    let (befores, afters) = (Heard::default(), Heard::default());
    let (_database, app) =
        app(|app| app.listen(befores.names("before")).listen(afters.names("after")));
    let mut db = app.db().unwrap();
    db.create::<User>(user("a")).unwrap();
    db.create_many::<User>([NewUser { email: "b" }]).unwrap();
    db.upsert::<User>(users::email, user("a"), named("A")).unwrap();
    db.update::<User>(users::table.find(1), named("x")).unwrap();
    db.update_many::<User>(users::table, users::logins.eq(1)).unwrap();
    db.find_unique::<User>(users::table.find(1)).unwrap();
    db.find_first::<User>(users::table).unwrap();
    db.find_many::<User>(users::table).unwrap();
    db.count::<User>(users::table).unwrap();
    db.exists::<User>(users::table).unwrap();
    db.aggregate::<User, i64>(users::table.count()).unwrap();
    db.delete::<User>(users::table.find(1)).unwrap();
    db.delete_many::<User>(users::table).unwrap();
    diesel::delete(users::table).execute(&mut db).unwrap();

    let operations = "create createMany upsert update updateMany findUnique findFirst findMany \
        count exists aggregate delete deleteMany";
    let names = |phase| -> Vec<_> {
        operations.split(' ').map(|operation| format!("{phase}.User.{operation}")).collect()
    };
    assert_eq!(befores.take(), names("before"));
    assert_eq!(afters.drained(&app), names("after"));
}

#[test]
fn each_wildcard_hears_its_share() {
    let patterns = ["before.User.count", "before.User", "before.count", "before"];
    let heard = patterns.map(|_| Heard::default());
    let (_database, app) = app(|app| {
        patterns.iter().zip(&heard).fold(app, |app, (pattern, heard)| {
            app.listen(heard.on(pattern, |ctx| format!("{} {}", ctx.model(), ctx.action())))
        })
    });
    let mut db = app.db().unwrap();
    db.count::<User>(users::table).unwrap();
    db.exists::<User>(users::table).unwrap();
    db.count::<Note>(notes::table).unwrap();
    db.exists::<Note>(notes::table).unwrap();
    assert_eq!(heard[0].take(), ["User count"]);
    assert_eq!(heard[1].take(), ["User count", "User exists"]);
    assert_eq!(heard[2].take(), ["User count", "Note count"]);
    assert_eq!(heard[3].take(), ["User count", "User exists", "Note count", "Note exists"]);
}

#[test]
fn before_changes_the_data_and_after_sees_it_with_the_result() {
    let heard = Heard::default();
    let (database, app) = app(|app| {
        lowercase_emails(app)
            .on(before::<User, Update>(), |ctx| {
                ctx.data.patch_mut()?.logins = Some(9);
                Ok(())
            })
            .on(before::<User, CreateMany>(), |ctx| {
                ctx.data.drafts_mut()?.retain(|draft| draft.email.as_deref() != Some("spam"));
                Ok(())
            })
            .listen(heard.on(after::<User, Create>(), |ctx| {
                format!("{:?} {}", ctx.data.draft().unwrap().email, ctx.result.id)
            }))
            .listen(heard.on(after::<User, DeleteMany>(), |ctx| {
                format!("{} {}", ctx.data.sql(), ctx.result)
            }))
            .listen(heard.on(after::<User, Aggregate>(), |ctx| {
                format!("{:?}", ctx.result.downcast_ref::<Option<i64>>().unwrap())
            }))
    });
    let mut db = app.db().unwrap();
    db.create::<User>(user("ANN")).unwrap();
    db.create_many::<User>([user("spam"), user("bob")]).unwrap();
    assert_eq!(emails(&database), ["ann", "bob"]);
    assert_eq!(db.update::<User>(users::table.find(1), UserPatch::default()).unwrap().logins, 9);
    db.aggregate::<User, Option<i64>>(users::table.select(sum(users::logins))).unwrap();
    db.delete_many::<User>(users::table.filter(users::email.ne("secret"))).unwrap();
    let expected = [r#"Some("ann") 1"#, "Some(9)", r#"WHERE ("users"."email" != $1) 2"#];
    assert_eq!(heard.drained(&app), expected);
}

#[test]
fn a_wildcard_can_ask_for_typed_values() {
    let heard = Heard::default();
    let (database, app) = app(|app| {
        app.on("before", |ctx| {
            assert!(ctx.data::<Note>().is_none() && ctx.result::<User>().is_none());
            let data = ctx.data_mut::<User>().ok_or("only users are written")?;
            data.drafts_mut()?.iter_mut().for_each(|draft| draft.logins = Some(1));
            data.patch_mut()?.into_iter().for_each(|patch| patch.logins = Some(2));
            Ok(())
        })
        .listen(heard.on("after.User", |ctx| {
            assert!(ctx.data::<User>().is_some() && ctx.data_mut::<User>().is_none());
            format!("{:?}", ctx.result::<User>().map(|user| user.logins))
        }))
    });
    let mut db = app.db().unwrap();
    db.create_many::<User>([user("a"), user("b")]).unwrap();
    db.upsert::<User>(users::email, user("b"), named("B")).unwrap();
    db.upsert::<User>(users::email, user("c"), named("C")).unwrap();
    assert_eq!(heard.drained(&app), ["None", "Some(2)", "Some(1)"]);
    assert_eq!(database.column("select logins from users order by id"), ["1", "2", "1"]);
}

#[test]
fn diesels_values_are_refused_only_when_a_listener_needs_the_data() {
    let (database, app) = app(|app| lowercase_emails(app).on("before.User.update", |_| Ok(())));
    let mut db = app.db().unwrap();
    let error = db.create::<User>(NewUser { email: "ANN" }).unwrap_err();
    assert_eq!(
        error.to_string(),
        "a listener needs the typed data of `User.create`, and Diesel's own values cannot be read \
         back: pass the operation `UserDraft` instead"
    );
    db.create::<User>(user("ANN")).unwrap();
    db.update::<User>(users::table.find(1), users::email.eq("Ann")).unwrap();
    assert_eq!(emails(&database), ["Ann"]);
}

#[test]
fn before_can_narrow_reads_and_writes() {
    let (database, app) = app(|app| {
        app.on("before.User", |ctx| {
            ctx.data_mut::<User>().unwrap().filter(users::logins.eq(0).or(users::logins.eq(1)));
            Ok(())
        })
    });
    database.execute(
        "insert into users (email, logins) values ('mine', 1), ('theirs', 2);
         insert into notes (user_id) values (1), (2)",
    );
    let mut db = app.db().unwrap();
    let either = users::table.filter(users::id.eq(2)).or_filter(users::id.eq(1));
    assert_eq!(db.find_many::<User>(either.into_boxed()).unwrap().len(), 1);
    assert_eq!(db.find_many::<User>(users::table.inner_join(notes::table)).unwrap().len(), 1);
    assert_eq!(db.find_unique::<User>(users::table.find(2)).unwrap(), None);
    assert_eq!(db.count::<User>(users::table).unwrap(), 1);
    for _with_snapshots in [false, true] {
        assert!(db.upsert::<User>(users::email, user("theirs"), named("x")).is_err());
        assert_eq!(db.update_many::<User>(either, named("x")).unwrap(), 1);
        assert_eq!(db.update::<User>(users::table, named("x")).unwrap().email, "mine");
        app.listen(Listener::on("entity", |_| Ok(()))).unwrap();
    }
    assert_eq!(db.delete_many::<User>(users::table).unwrap(), 1);
    assert_eq!(database.column("select email from users where name is null"), ["theirs"]);
}

#[test]
fn a_veto_undoes_the_operation_and_keeps_its_type() {
    let (database, app) = app(|app| {
        app.on(before::<User, Delete>(), |ctx| {
            for doomed in ctx.rows()? {
                ctx.db.create::<Note>(notes::user_id.eq(doomed.id))?;
                if doomed.email == "root" {
                    return Err(Refused("not root").into());
                }
            }
            Ok(())
        })
    });
    let mut db = app.db().unwrap();
    db.transaction::<_, Error, _>(|db| {
        db.create_many::<User>([user("root"), user("guest")])?;
        let error = db.delete::<User>(users::table.find(1)).unwrap_err();
        assert_eq!(error.veto(), Some(&Refused("not root")));
        assert_eq!(error.to_string(), "a listener of `before.User.delete` refused: not root");
        db.delete::<User>(users::table.find(2))
    })
    .unwrap();
    assert_eq!(emails(&database), ["root"]);
    assert_eq!(database.column("select user_id from notes"), ["2"]);
}

#[test]
fn a_blocking_after_listener_can_veto() {
    let veto = Listener::on("after", |_| Err(Refused("no").into())).blocking(true);
    let (database, app) = app(|app| app.listen(veto));
    let mut db = app.db().unwrap();
    assert_eq!(db.create::<User>(user("a")).unwrap_err().veto(), Some(&Refused("no")));
    assert_eq!(db.count::<User>(users::table).unwrap_err().veto(), Some(&Refused("no")));
    assert!(emails(&database).is_empty());
}

#[test]
fn another_model_of_the_table_cannot_write_past_a_listener() {
    #[derive(Debug, Queryable, Selectable, Resource)]
    #[diesel(table_name = users)]
    struct Contact {
        id: i32,
        email: String,
    }

    let (_database, app) = app(lowercase_emails);
    let mut db = app.db().unwrap();
    let error = db.create::<Contact>(users::email.eq("ANN")).unwrap_err().to_string();
    assert!(error.ends_with("past the listeners of `User`: write it through `User`"), "{error}");
    db.create::<User>(user("ANN")).unwrap();
    let contact: Contact = db.find_first(users::table).unwrap().unwrap();
    assert_eq!((contact.id, contact.email.as_str()), (1, "ann"));
}
