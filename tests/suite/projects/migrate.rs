use diesel_migrations::{FileBasedMigrations, MigrationHarness};
use protobase::testing::TestDatabase;

use super::project::{Project, image_of_insert};

#[test]
fn each_change_of_a_model_gives_the_next_migration() {
    let project = Project::library("evolving");
    project.fails("migrate --check", "2020-01-01-000000_items is pending");
    project.succeeds("migrate");
    assert_eq!(image_of_insert(&project.db, "items", "changes"), r#"{"id":1,"name":"a"}"#);
    assert_eq!(project.succeeds("migrate"), "Up to date.\n");
    project.succeeds("migrate --check");

    project.declare(
        "#[events(crud)]",
        "#[resource(sensitive)] pub name: String, pub price: Option<i32>",
    );
    project.fails("migrate --check", "`name` became sensitive");
    project.fails("migrate --check --offline", "items: it has changed");
    project.succeeds("migrate");
    assert_eq!(project.db.value("select new from changes.outbox"), r#"{"id":1}"#);
    assert_eq!(image_of_insert(&project.db, "items", "changes"), r#"{"id":1,"price":2}"#);

    project.db.execute("alter table items disable trigger items_changes_insert");
    project.fails("migrate --check", "is disabled");
    project.declare("", "pub name: String");
    project.succeeds("migrate");
    assert_eq!(project.db.value("select count(*) from pg_trigger where tgname ~ '^items'"), "0");
    let written =
        ["schemas", "triggers", "triggers", "scrub", "triggers"].map(|n| format!("protobase_{n}"));
    assert_eq!(project.migrations("migrations")[1..], written);

    // Diesel alone runs them on an empty database, and undoes them.
    let fresh = TestDatabase::new();
    let source = FileBasedMigrations::from_path(project.path("migrations")).unwrap();
    fresh.migrate(source.clone());
    let revert = |count| {
        (0..count)
            .for_each(|_| drop(fresh.connect().revert_last_migration(source.clone()).unwrap()))
    };
    revert(3);
    assert_eq!(image_of_insert(&fresh, "items", "changes"), r#"{"id":1,"name":"a"}"#);
    revert(2);
    assert_eq!(fresh.value("select to_regnamespace('changes')"), "NULL");
}

#[test]
fn a_model_that_is_missing_from_the_build_loses_its_triggers_only_with_consent() {
    let project = Project::library("narrowed");
    project.succeeds("migrate");
    project.write("src/lib.rs", "");
    project.fails("migrate", "stop capturing as `items`");
    let triggers = || project.db.value("select count(*) from pg_trigger where tgname ~ '^items'");
    assert_eq!(triggers(), "4");
    project.succeeds("migrate --yes");
    assert_eq!(triggers(), "0");
}

#[test]
fn no_apply_only_writes() {
    let project = Project::library("unapplied");
    project.succeeds("migrate --no-apply");
    assert_eq!(project.succeeds("migrate --no-apply"), "Nothing to write.\n");
    project.succeeds("migrate --check --offline");
    project.fails("migrate --check", "is pending");
    assert_eq!(
        project.db.value("select count(*) from pg_tables where schemaname !~ '^(pg_|information)'"),
        "0"
    );
    let report: serde_json::Value =
        serde_json::from_str(&project.succeeds("migrate --json")).unwrap();
    assert_eq!(report["applied"].as_array().unwrap().len(), 3);
    assert_eq!(report["written"], serde_json::json!([]));
}

#[test]
fn two_runs_at_once_write_one_set() {
    let project = Project::library("racing");
    std::thread::scope(|scope| {
        scope.spawn(|| project.succeeds("migrate"));
        project.succeeds("migrate");
    });
    assert_eq!(project.migrations("migrations").len(), 3);
}

#[test]
fn mistakes_name_their_remedy() {
    let project = Project::library("mistaken");
    project.write("migrations/2020-01-01-000000_twin/up.sql", "select");
    project.fails("migrate", "have the same version");
    std::fs::remove_dir_all(project.path("migrations")).unwrap();
    project.fails("migrate", "add a migration that creates it");
    project.fails("resources itms", "did you mean `items`?");
    project.write("protobase.lock", "what");
    project.fails("migrate", "protobase.lock is damaged");
    project.write("src/lib.rs", "not rust");
    project.fails("migrate", "does not build");
    project.write(
        "Cargo.toml",
        &format!("{}[package.metadata.protobase]\nshema = 'x'", project.read("Cargo.toml")),
    );
    project.fails("migrate", "unknown field `shema`");
}

#[test]
fn resources_lists_fields_events_and_sql() {
    let project = Project::library("listed");
    project.succeeds("migrate");
    assert!(
        project
            .succeeds("resources Item --sql")
            .contains("create or replace trigger \"items_changes_insert\"")
    );
    std::fs::remove_file(project.path(".env")).unwrap();
    let listing = project.succeeds("resources");
    assert!(
        listing.contains("items: Item on items") && listing.contains("items.deleted"),
        "{listing}"
    );
    let json: serde_json::Value =
        serde_json::from_str(&project.succeeds("resources --json")).unwrap();
    assert_eq!(json[0]["fields"][1]["name"], "name");
}

#[test]
fn a_table_whose_name_another_takes_loses_its_triggers_only_with_consent() {
    let project = Project::library("replaced");
    project.succeeds("migrate");
    project
        .db
        .execute("alter table items rename to old; create table items (like old including all)");
    let captured =
        "select distinct tgrelid::regclass::text from pg_trigger where tgname ~ '^items'";
    project.fails("migrate", "stop capturing `public.old`");
    assert_eq!(project.db.value(captured), "old");
    project.succeeds("migrate --yes");
    assert_eq!(project.db.value(captured), "items");
}
