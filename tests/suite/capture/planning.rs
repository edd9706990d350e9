//! Which migrations are written, and that each can be undone.

use protobase::__private::{self as private, Descriptor, Lock, Schemas};
use protobase::prelude::*;
use protobase::testing::TestDatabase;

use super::rig::{Form, ITEMS, Item, Rig, drain, item, resource};

in_both_forms!(each_change_has_its_migration_and_down_undoes_it);

fn installed(rig: &Rig) -> Vec<String> {
    rig.column(
        "select pg_get_triggerdef(oid) from pg_trigger union all
         select pg_get_functiondef(oid) from pg_proc where pronamespace = 'changes'::regnamespace union all
         select regexp_replace((to_jsonb(r) - 'noted_columns')::text, 'altered_at.: [0-9]+', '', 'g')
         from changes.resources r where captured order by 1",
    )
}

fn each_change_has_its_migration_and_down_undoes_it(form: Form) {
    let rig = Rig::items(form);
    let before = installed(&rig);
    let items =
        |columns: &[&str]| vec![Descriptor { events: item().events, ..resource("items", columns) }];
    for (resources, reason, names) in [
        (
            items(&["id", "name", "!secret", "other"]),
            "`other` is a new field",
            "protobase_triggers",
        ),
        (items(&["id", "!secret"]), "`name` is no longer a field", "protobase_triggers"),
        (
            items(&["id", "!name", "!secret"]),
            "`name` became sensitive",
            "protobase_triggers protobase_scrub",
        ),
        (
            vec![Descriptor { history: false, ..item() }],
            "its declaration changed",
            "protobase_triggers",
        ),
        (
            vec![Descriptor { replica: true, ..item() }],
            "its declaration changed",
            "protobase_triggers",
        ),
        (
            vec![Descriptor { name: "goods".into(), ..item() }],
            "goods: the table",
            "protobase_triggers",
        ),
        (vec![], "needs no triggers any more", "protobase_triggers"),
    ] {
        let plan = rig.plan(&resources);
        assert!(plan.differences.concat().contains(reason), "{:?}", plan.differences);
        assert_eq!(Vec::from_iter(plan.migrations.iter().map(|m| m.name)).join(" "), names);
        plan.migrations.iter().for_each(|migration| rig.execute(&migration.up));
        assert_eq!(rig.plan(&resources).differences, [""; 0]);
        assert_ne!(installed(&rig), before);
        plan.migrations.iter().rev().for_each(|migration| rig.execute(&migration.down));
        assert_eq!(installed(&rig), before, "{reason}");
    }
    let more_events = Descriptor { events: vec!["other".into()], ..item() };
    assert!(rig.plan(&[more_events]).migrations.is_empty());
}

#[test]
fn the_first_migrations_can_be_undone_and_repeated() {
    let rig = Rig::on(TestDatabase::new(), Form::Statements);
    rig.execute(ITEMS);
    let migrations = rig.plan(&[item()]).migrations;
    migrations.iter().chain(&migrations).for_each(|migration| rig.execute(&migration.up));
    migrations.iter().rev().for_each(|migration| rig.execute(&migration.down));
    assert_eq!(
        rig.value("select count(*) from pg_namespace where nspname in ('changes', 'jobs')"),
        "0"
    );
    assert_eq!(rig.value("select count(*) from pg_trigger"), "0");
}

#[test]
fn a_table_that_would_give_wrong_events_is_refused() {
    let rig = Rig::new(Form::Statements, "select", &[]);
    for (definition, expected) in [
        ("select", "does not exist"),
        ("create view t as select 1 as id, 2 as n", "is a view"),
        ("create table t (id int primary key, m int)", "has no column `n`"),
        ("create table t (id int, n int, primary key (id, n))", "is not unique"),
        ("create table t (id int not null, n int); create unique index on t (id) where n > 0", "is not unique"),
        ("create table t (id int primary key deferrable, n int)", "is deferrable"),
        ("create table t (id int unique, n int)", "can be null"),
        ("create table t (id int primary key, n int); create table u () inherits (t)", "inherit from"),
        (
            "create table t (id int primary key, n int); create trigger t_changes_update before update on t
             for each row execute function suppress_redundant_updates_trigger()",
            "a trigger of its own",
        ),
    ] {
        rig.execute(definition);
        let refusal = rig.install(&[resource("t", &["id", "n"])]).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
        let kind = if definition.starts_with("create view") { "view" } else { "table" };
        rig.execute(&format!("drop {kind} if exists t cascade"));
    }
    rig.execute(ITEMS);
    let twice = [item(), Descriptor { name: "goods".into(), ..item() }];
    assert!(rig.install(&twice).unwrap_err().to_string().contains("already captured"));
}

#[test]
fn a_new_field_gets_a_value_for_older_images() {
    let rig = Rig::items(Form::Statements);
    rig.execute(
        "alter table items add price numeric(5, 2) not null default 1, add tags text[] default '{a}',
         add since timestamptz not null default now(), add data jsonb default '{}'",
    );
    let mut grown =
        resource("items", &["id", "name", "!secret", "price", "tags", "data", "other", "since"]);
    grown.fields[7].nullable = false;
    let refusal = rig.install(&[grown.clone()]).unwrap_err().to_string();
    assert!(refusal.contains("`since`") && refusal.contains("#[resource(default"), "{refusal}");
    grown.fields[7].default = Some("\"2027-01-01T00:00:00+00:00\"".into());
    rig.install(&[grown.clone()]).unwrap();
    let defaults = "select f ->> 'default' from changes.resources, jsonb_array_elements(descriptor -> 'fields') f";
    assert_eq!(rig.column(defaults)[3..7], ["1.00", r#"["a"]"#, r#""{}""#, "NULL"]);
    // Older rows got the old default, whatever it becomes.
    rig.execute("alter table items alter price set default 2");
    assert!(rig.plan(&[grown]).migrations.is_empty());
}

#[test]
fn the_schemas_can_have_other_names_but_keep_them() {
    let db = TestDatabase::new();
    db.execute(&format!("{ITEMS}; create schema changes"));
    let install = |schemas| {
        private::install(&mut db.connect(), &schemas, &[item()], None).map_err(|e| e.to_string())
    };
    assert!(install(Schemas::default()).unwrap_err().contains("is not Protobase's"));
    install(Schemas::new("user", "order").unwrap()).unwrap();
    assert!(
        install(Schemas::new("user", "jobs").unwrap())
            .unwrap_err()
            .contains("jobs-schema = \"order\"")
    );
    db.execute(
        "select set_config('user.actor', '{\"id\":\"u\"}', true); insert into items values (1)",
    );
    db.execute("truncate items");
    drain(&Protobase::builder(db.pool()).resource::<Item>().build().unwrap());
    assert_eq!(db.column("select actor_id from \"user\".history order by sequence"), ["u", "NULL"]);
}

#[test]
fn another_projects_resources_are_left_alone() {
    let rig = Rig::items(Form::Statements);
    let schemas = Schemas::default();
    let database = private::inspect(&mut rig.connect(), &schemas, &[]).unwrap();
    let count =
        |lock| private::plan(&schemas, &[], &database, Some(&lock)).unwrap().migrations.len();
    assert_eq!(count(Lock::of(&schemas, &[])), 0);
    assert_eq!(count(Lock::of(&schemas, &[&item()])), 1);
}

#[test]
fn checking_takes_as_many_queries_for_200_resources_as_for_one() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use diesel::connection::{Connection, InstrumentationEvent};
    let tables: String =
        (0..200).map(|n| format!("create table t{n} (id int primary key);")).collect();
    let resources: Vec<_> = (0..200).map(|n| resource(&format!("t{n}"), &["id"])).collect();
    let rig = Rig::new(Form::Statements, &tables, &resources);
    let queries = |resources: &[Descriptor]| {
        let (mut conn, count) = (rig.connect(), Arc::new(AtomicUsize::new(0)));
        let counter = count.clone();
        conn.set_instrumentation(move |event: InstrumentationEvent<'_>| {
            counter.fetch_add(
                matches!(event, InstrumentationEvent::StartQuery { .. }).into(),
                Ordering::Relaxed,
            );
        });
        let resources: Vec<_> = resources.iter().collect();
        private::inspect(&mut conn, &Schemas::default(), &resources).unwrap();
        assert_eq!(private::drift(&mut conn, &Schemas::default(), &resources).unwrap(), [""; 0]);
        count.load(Ordering::Relaxed)
    };
    assert_eq!(queries(&resources), queries(&resources[..1]));
}

#[test]
fn what_a_later_build_stored_is_skipped_only_if_it_is_optional() {
    for (column, path) in [("descriptor", ""), ("descriptor", "fields,0,"), ("capture", "")] {
        let rig = Rig::items(Form::Statements);
        let builds_with = |member: &str| {
            let added = format!("jsonb_set({column}, '{{{path}{member}}}', '{{\"a\": 1}}')");
            rig.execute(&format!("update changes.resources set {column} = {added}"));
            Protobase::builder(rig.pool()).resource::<Item>().build().is_ok()
        };
        assert!(builds_with("optional") && !builds_with("unknown"), "{column} {path}");
    }
}

#[test]
fn a_later_format_is_refused() {
    let rig = Rig::items(Form::Statements);
    rig.execute("update changes.protobase_changes set format = format + 1");
    for refusal in [
        Protobase::builder(rig.pool()).resource::<Item>().build().err(),
        protobase::operate::Operator::new(rig.pool()).err(),
        rig.install(&[item()]).err(),
    ] {
        assert!(refusal.unwrap().to_string().contains("upgrade Protobase"));
    }
}
