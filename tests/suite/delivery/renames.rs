//! A resource's changes reach its subscriptions under whatever name they were stored.

use diesel::prelude::*;
use protobase::__private::{Schemas, install};
use protobase::Failure;

use super::*;

diesel::table! { goods (id) { id -> Int4, shop -> Text, n -> Int4 } }

#[derive(Queryable, Resource)]
#[diesel(table_name = goods)]
#[events(crud)]
#[allow(dead_code)]
struct Good {
    id: i32,
    shop: String,
    n: i32,
}

/// Notes each event's name, its data's resource and `n`.
fn noting(seen: &Seen<String>, failing: bool) -> Subscription<AnyEvent> {
    let seen = seen.clone();
    Subscription::matching("s", "*").run(move |event, _| {
        let data = event.data()?;
        seen.push(format!("{} {} {}", event.name(), data["resource"], data["after"]["n"]));
        if failing { Err(Failure::permanent("no").into()) } else { Ok(()) }
    })
}

fn rename(database: &TestDatabase) {
    database.execute("alter table items rename to goods");
    install(&mut database.connect(), &Schemas::default(), &[Good::descriptor().clone()], None)
        .unwrap();
}

#[test]
fn the_new_build_takes_over_the_backlog_and_the_dead_letters_in_order() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 1, 0);
    settle(&start(&database, noting(&Seen::default(), true)));
    database.execute("update items set n = 1");
    rename(&database);
    database.execute("update goods set n = 2");

    let app = Protobase::builder(database.pool()).resource::<Good>();
    let app = app.subscribe(noting(&seen, false)).build().unwrap();
    let worker = app.start().unwrap();
    settle(&worker);
    assert_eq!(seen.count(), 0);
    app.operator().jobs().retry().unwrap();
    let expected =
        [r#"goods.created "goods" 0"#, r#"goods.updated "goods" 1"#, r#"goods.updated "goods" 2"#];
    assert_eq!(seen.wait_for(3), expected);
}

#[test]
fn the_old_build_delivers_what_is_written_under_the_new_name() {
    let (database, seen) = (items::database(), Seen::default());
    let _worker = start(&database, noting(&seen, false));
    rename(&database);
    database.execute("insert into goods values (1, 'north', 7)");
    assert_eq!(seen.wait_for(1), [r#"items.created "items" 7"#]);
}

#[test]
fn another_table_that_takes_the_old_name_is_not_mistaken_for_it() {
    let (database, seen) = (items::database(), Seen::default());
    rename(&database);
    database.execute(&items::CREATE_SQL.replace("primary key", "constraint other primary key"));
    database.install::<Item>();
    let app = Protobase::builder(database.pool()).resource::<Good>();
    let worker = app.subscribe(noting(&seen, false)).build().unwrap().start().unwrap();
    database.execute("insert into items values (1); insert into goods values (1, 'north', 7)");
    settle(&worker);
    assert_eq!(seen.all(), [r#"goods.created "goods" 7"#]);
}

#[test]
fn a_retired_table_is_not_mistaken_for_the_one_that_took_its_old_name() {
    let (database, seen) = (items::database(), Seen::default());
    rename(&database);
    database.execute(&items::CREATE_SQL.replace("primary key", "constraint other primary key"));
    let app = |database: &TestDatabase| {
        Protobase::builder(database.pool()).resource::<Item>().subscribe(noting(&seen, false))
    };
    database.install::<Item>();
    app(&database).build().unwrap();
    database.execute("insert into goods values (1, 'north', 7); insert into items values (1)");
    install(&mut database.connect(), &Schemas::default(), &[Item::descriptor().clone()], None)
        .unwrap();
    settle(&app(&database).build().unwrap().start().unwrap());
    assert_eq!(seen.all(), [r#"items.created "items" 0"#]);
}

#[test]
fn a_second_model_of_the_table_takes_no_events_away() {
    #[derive(Queryable, Resource)]
    #[diesel(table_name = items::items)]
    #[allow(dead_code)]
    struct Summary {
        id: i32,
    }
    let (database, seen) = (items::database(), Seen::default());
    let app = Protobase::builder(database.pool()).subscribe(all("s").run(note(&seen)));
    let _worker = app.resource::<Summary>().build().unwrap().start().unwrap();
    count_up(&database, 1, 0);
    assert_eq!(seen.wait_for(1), [(1, 0)]);
}
