//! Undoing a migration loses nothing, and leaves nothing out of a later scrub's reach.

use protobase::__private::{self as private, Lock, Schemas};
use protobase::operate::Operator;
use protobase::testing::TestDatabase;

use super::rig::{Form, ITEMS, Rig, item, resource};

const TABLE: &str = "create table t (id int primary key, mail text)";

#[test]
fn a_resource_whose_first_triggers_are_undone_is_still_scrubbed() {
    let rig = Rig::new(Form::Statements, TABLE, &[]);
    let migrations = rig.migrate(&[resource("t", &["id", "mail"])]);
    rig.store("insert into t values (1, 'PLANTED')");
    rig.revert(&migrations);
    assert_eq!(rig.column("select captured::text from changes.resources"), ["false"]);
    assert!(rig.holds("PLANTED"));
    rig.migrate(&[resource("t", &["id", "!mail"])]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn undoing_a_repair_leaves_a_sound_database_alone() {
    let (schemas, damaged, item) = (Schemas::default(), TestDatabase::new(), item());
    damaged.execute(ITEMS);
    let database = private::inspect(&mut damaged.connect(), &schemas, &[&item]).unwrap();
    let lock = Lock::of(&schemas, &[&item]);
    let repair = private::plan(&schemas, &[&item], &database, Some(&lock)).unwrap().migrations;
    assert_eq!(repair.len(), 2);

    let sound = Rig::items(Form::Statements);
    sound.store("insert into items values (1, 'a')");
    repair.iter().for_each(|migration| sound.execute(&migration.up));
    sound.revert(&repair);
    sound.execute("insert into items values (2, 'b')");
    assert_eq!(sound.history().len(), 2);
}

#[test]
fn changes_from_before_a_rename_was_undone_are_read_and_scrubbed() {
    let original = [resource("t", &["id", "mail"])];
    let rig = Rig::new(Form::Statements, TABLE, &original);
    rig.execute("alter table t rename mail to address");
    let mut renamed = resource("t", &["id", "address"]);
    renamed.fields[1].was = vec!["mail".into()];
    let migrations = rig.migrate(&[renamed]);
    rig.store("insert into t values (1, 'PLANTED')");
    rig.revert(&migrations);
    rig.execute("alter table t rename address to mail");
    assert_eq!(rig.plan(&original).differences, [""; 0]);

    let entries = Operator::new(rig.pool()).unwrap().history().load().unwrap().entries;
    assert_eq!(entries[0].after.as_ref().unwrap().get("mail"), Some(r#""PLANTED""#));
    rig.migrate(&[resource("t", &["id", "!mail"])]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn the_way_down_scrubs_once_the_table_is_free_again() {
    let rig = Rig::new(Form::Statements, TABLE, &[resource("t", &["id", "!mail"])]);
    let migrations = rig.migrate(&[resource("t", &["id", "mail"])]);
    let names: Vec<_> = migrations.iter().map(|migration| migration.name).collect();
    assert_eq!(names, ["protobase_scrub_on_revert", "protobase_triggers"]);
    rig.store("insert into t values (1, 'PLANTED')");
    rig.revert(&migrations[1..]);
    assert!(rig.holds("PLANTED") && rig.drift(&[]).contains("yet to be scrubbed"));
    rig.revert(&migrations[..1]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn a_migration_from_a_database_that_never_saw_the_rename_scrubs_it_too() {
    let original = [resource("t", &["id", "mail"])];
    let [here, elsewhere] = [(); 2].map(|()| Rig::new(Form::Statements, TABLE, &original));
    here.execute("alter table t rename mail to address");
    let mut renamed = resource("t", &["id", "address"]);
    renamed.fields[1].was = vec!["mail".into()];
    let migrations = here.migrate(&[renamed]);
    here.store("insert into t values (1, 'PLANTED')");
    here.revert(&migrations);
    here.execute("alter table t rename address to mail");

    let hidden = [resource("t", &["id", "!mail"])];
    elsewhere.migrate(&hidden).iter().for_each(|migration| here.execute(&migration.up));
    assert!(!here.holds("PLANTED"));
    assert_eq!(here.plan(&hidden).differences, [""; 0]);
}
