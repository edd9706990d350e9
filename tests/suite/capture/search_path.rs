//! A table keeps its triggers when its name comes to mean another table.

use protobase::__private::{self as private, Descriptor, Plan, Schemas};
use protobase::testing::TestDatabase;

use super::rig::{Form, Rig, resource};

fn with_schemas(names: &[&str]) -> Rig {
    let rig = Rig::on(TestDatabase::new(), Form::Statements);
    for name in names {
        rig.execute(&format!("create schema {name}; create table {name}.t (id int primary key)"));
    }
    rig
}

fn plan(rig: &Rig, path: &str, resource: &Descriptor) -> protobase::Result<Plan> {
    use diesel::connection::{Connection, SimpleConnection};
    rig.connect().transaction(|conn| {
        conn.batch_execute(&format!("set local search_path = {path}"))?;
        let database = private::inspect(conn, &Schemas::default(), &[resource])?;
        private::plan(&Schemas::default(), &[resource], &database, None)
    })
}

fn migrate(rig: &Rig, path: &str, resource: &Descriptor) {
    let migrations = plan(rig, path, resource).unwrap().migrations;
    migrations.iter().for_each(|migration| rig.execute(&migration.up));
}

fn captured(rig: &Rig) -> Vec<String> {
    rig.column(
        "select distinct tgrelid::regclass::text from pg_trigger where tgname like 't_changes%'",
    )
}

#[test]
fn another_search_path_takes_no_triggers_away() {
    let (rig, bare) = (with_schemas(&["acme", "bolt"]), resource("t", &["id"]));
    migrate(&rig, "acme", &bare);
    let refusal = plan(&rig, "bolt", &bare).unwrap_err().to_string();
    assert!(refusal.contains("`acme.t`") && refusal.contains("search_path"), "{refusal}");

    let elsewhere = plan(&with_schemas(&["bolt"]), "bolt", &bare).unwrap().migrations;
    assert!(rig.error_of(&elsewhere.last().unwrap().up).contains("acme.t would lose"));
    assert_eq!(captured(&rig), ["acme.t"]);

    migrate(&rig, "acme", &Descriptor { schema: Some("bolt".into()), ..bare });
    assert_eq!(captured(&rig), ["bolt.t"]);
}

#[test]
fn a_table_that_moves_to_another_schema_is_followed() {
    let (rig, bare) = (with_schemas(&["acme"]), resource("t", &["id"]));
    migrate(&rig, "acme", &bare);
    rig.execute("alter schema acme rename to bolt");
    migrate(&rig, "bolt", &bare);
    assert_eq!((captured(&rig), rig.drift(&[])), (vec!["bolt.t".into()], String::new()));
}

#[test]
fn a_table_whose_name_another_takes_is_named_for_consent() {
    let (rig, bare) = (with_schemas(&["acme"]), resource("t", &["id"]));
    migrate(&rig, "acme", &bare);
    rig.execute("alter table acme.t rename to old; create table acme.t (id int primary key)");
    assert_eq!(plan(&rig, "acme", &bare).unwrap().abandoned, ["acme.old"]);
    let followed = Descriptor { table: "old".into(), ..bare };
    assert_eq!(plan(&rig, "acme", &followed).unwrap().abandoned, [""; 0]);
}

#[test]
fn a_migration_says_why_it_cannot_run_where_the_schema_has_another_name() {
    let written = plan(&with_schemas(&["acme"]), "acme", &resource("t", &["id"])).unwrap();
    let rig = with_schemas(&["bolt"]);
    rig.execute(&written.migrations[0].up);
    let refusal = rig.error_of(&written.migrations[1].up);
    assert!(refusal.contains("was written for acme.t") && refusal.contains("bolt.t"), "{refusal}");
}
