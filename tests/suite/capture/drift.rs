//! Changes to the database behind the migrations' back, and builds of other ages.

use diesel::connection::SimpleConnection;
use protobase::__private::Descriptor;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::waiting::eventually;

use super::rig::{Form, ITEMS, Item, Rig, item, resource};

in_both_forms!(
    writes_survive_changed_columns,
    damage_is_refused_and_repaired,
    a_running_worker_reports_damage,
);

fn refusal(db: &TestDatabase) -> String {
    let refusal = Protobase::builder(db.pool()).resource::<Item>().build().unwrap_err().to_string();
    assert!(refusal.contains("cargo protobase migrate"), "{refusal}");
    refusal
}

fn writes_survive_changed_columns(form: Form) {
    for (alteration, drift, image) in [
        ("rename secret to renamed", "`secret` was renamed or dropped", r#"{"id":3,"n":3}"#),
        ("rename n to m; alter table t rename secret to n", "`secret` was renamed", r#"{"id":3}"#),
        ("drop secret", "`secret` was renamed or dropped", r#"{"id":3,"n":3}"#),
        ("rename n to m", "`n` was renamed or dropped", r#"{"id":3}"#),
        ("rename id to number", "`id` was renamed or dropped", r#"{"id":3,"n":3}"#),
        ("alter n type text", "`n` was retyped from int4 to text", r#"{"id":3,"n":"3"}"#),
        ("alter n type json using to_json(n)", "retyped from int4 to json", r#"{"id":3,"n":"3"}"#),
        ("alter id type int8", "`id` was retyped from int4 to int8", r#"{"id":3,"n":3}"#),
    ] {
        let table = "create table t (id int primary key, n int, secret text default 'PLANTED', other text default 'PLANTED')";
        let rig = Rig::new(form, table, &[resource("t", &["id", "n", "!secret"])]);
        // This connection has every statement cached from before the change.
        let mut warm = rig.connect();
        let id = if alteration.contains("number") { "number" } else { "id" };
        let writes = |id: &str| {
            format!(
                "insert into t values (1, '3'), (2, '3'); update t set {id} = {id} + 2;
                 update t set {id} = 5 where {id} = 4; delete from t where {id} = 5;"
            )
        };
        warm.batch_execute(&format!("{} delete from t", writes("id"))).unwrap();
        rig.execute(&format!("alter table t {alteration}"));
        warm.batch_execute(&writes(id)).unwrap();
        rig.execute("truncate t");
        assert!(rig.drift(&[]).contains(drift), "{}", rig.drift(&[]));
        assert!(!rig.everything_stored().contains("PLANTED"));
        assert_eq!(
            rig.history(),
            [format!("create {image}"), format!("delete {image}")],
            "{alteration}"
        );
    }
}

fn damage_is_refused_and_repaired(form: Form) {
    let rig = Rig::items(form);
    for (damage, expected) in [
        ("alter table items disable trigger items_changes_update", "is disabled"),
        ("alter table items enable replica trigger items_changes_truncate", "is disabled"),
        ("drop trigger items_changes_update on items", "is missing"),
        ("alter trigger items_changes_update on items rename to mine", "should not be there"),
        (
            "create or replace trigger items_changes_update after update of name on items
             for each row execute function changes.capture_items()",
            "was edited",
        ),
        ("alter function changes.capture_items() security invoker", "was edited or dropped"),
        ("drop function changes.capture_items() cascade", "is missing"),
        ("alter function changes.fence() reset all", "one of Protobase's functions"),
        ("update changes.protobase_changes set editions = '{older}'", "another version"),
        ("drop schema jobs cascade", "the jobs schema is missing"),
    ] {
        rig.execute(damage);
        assert!(refusal(&rig).contains(expected), "{damage}: {}", refusal(&rig));
        rig.install(&[item()]).unwrap();
        assert_eq!(rig.drift(&[&item()]), "", "{damage}");
    }
    rig.execute("insert into items values (1, 'a'); update items set name = 'b'");
    assert_eq!(rig.events(), ["create 1 >b"]);
}

fn a_running_worker_reports_damage(form: Form) {
    let rig = Rig::items(form);
    let (app, _) = rig.app::<Item>();
    rig.execute("alter table items disable trigger items_changes_update");
    let worker = app.start().unwrap();
    eventually("it is reported", || format!("{:?}", worker.health()).contains("is disabled"));
}

#[test]
fn startup_accepts_triggers_that_capture_more_unless_it_is_sensitive() {
    let db = TestDatabase::new();
    db.execute(ITEMS);
    assert!(refusal(&db).contains("schema are missing"));
    let rig = Rig::on(db, Form::Statements);
    let with =
        |columns: &[&str]| Descriptor { events: item().events, ..resource("items", columns) };
    for (installed, expected) in [
        (vec![], "has no triggers"),
        (vec![with(&["id", "!secret"])], "`name` is not captured"),
        (
            vec![with(&["id", "name", "secret"])],
            "`secret` is sensitive, but its values are captured",
        ),
        (vec![Descriptor { history: false, ..item() }], "history"),
    ] {
        rig.install(&installed).unwrap();
        assert!(refusal(&rig).contains(expected), "{}", refusal(&rig));
    }
    rig.install(&[with(&["id", "name", "!secret", "other"])]).unwrap();
    // A newer version of Protobase has migrated since, too.
    rig.execute("update changes.protobase_changes set editions = editions || 'newer'::text");
    rig.execute("insert into items values (1, 'a')");
    assert_eq!(rig.events(), ["create 1 >a"]);
    assert_eq!(rig.plan(&[item()]).migrations.len(), 2);
}
