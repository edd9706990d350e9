//! A field becomes sensitive after its values were stored.

use protobase::__private::Descriptor;
use protobase::prelude::*;
use protobase_tests::waiting::eventually;

use super::rig::{Form, ITEMS, Item, Rig, item, items, resource};

in_both_forms!(stored_values_go_and_all_else_stays, history_is_scrubbed_under_earlier_names);

#[derive(diesel::Queryable, Resource)]
#[diesel(table_name = items)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
struct OpenItem {
    id: i32,
    name: Option<String>,
    secret: Option<String>,
}

fn stored_values_go_and_all_else_stays(form: Form) {
    let bystander = resource("notes", &["id", "secret"]);
    let tables = format!("{ITEMS}; create table notes (id int primary key, secret text)");
    let rig = Rig::new(form, &tables, &[OpenItem::descriptor().clone(), bystander.clone()]);
    rig.app::<OpenItem>();
    let failing =
        Subscription::matching("failing", "items.*").run(|event, _| Err(event.to_json().into()));
    let app =
        Protobase::builder(rig.pool()).resource::<OpenItem>().subscribe(failing).build().unwrap();
    let worker = app.start().unwrap();
    rig.execute(r#"insert into items values (1, e'é\\"secret":\n', 'PLANTED'); insert into notes values (1, 'kept')"#);
    let failed = "select count(*) from jobs.jobs where last_error like '%PLANTED%'";
    eventually("the delivery has failed", || rig.value(failed) == "1");
    worker.shutdown();
    rig.execute("update items set secret = 'PLANTED 2'");
    rig.execute("update items set secret = 'PLANTED 3'; update items set secret = 'PLANTED 2'");
    let texts = "select entries from changes.log union all select payload from jobs.jobs
                 union all select after from changes.history order by 1";
    let before = rig.column(texts);

    let migrations = rig.plan(&[item(), bystander]).migrations;
    rig.execute(&migrations[0].up);
    assert!(rig.drift(&[]).contains("yet to be scrubbed"));
    rig.execute(&migrations[1].up);
    assert!(!rig.everything_stored().contains("PLANTED"));
    let expected: Vec<_> =
        before.iter().map(|text| text.replace(r#","secret":"PLANTED""#, "")).collect();
    assert_eq!(rig.column(texts), expected);
    let changed: Vec<_> =
        rig.delivered::<Item>().iter().map(|data| data["changed"].to_string()).collect();
    assert_eq!(changed, ["[]", r#"["secret"]"#]);
}

fn history_is_scrubbed_under_earlier_names(form: Form) {
    let table = "create table t (id int primary key, n numeric, first text)";
    let owned = |column: &str| Descriptor {
        tenant: Some(column.into()),
        ..resource("t", &["id", "n", column])
    };
    let rig = Rig::new(form, table, &[owned("first")]);
    rig.execute("insert into t values (1, 1.10, 'PLANTED'); alter table t rename first to second");
    let mut renamed = owned("second");
    renamed.fields[2].was = vec!["first".into()];
    rig.install(&[renamed]).unwrap();
    rig.execute("insert into t values (2, 1e3, 'PLANTED')");
    rig.history();
    // The same deploy ends its history, and the `was` is long forgotten.
    rig.install(&[Descriptor { history: false, ..resource("t", &["id", "n", "!second"]) }])
        .unwrap();
    assert!(!rig.everything_stored().contains("PLANTED"));
    assert_eq!(rig.history(), [r#"create {"id":1,"n":1.10}"#, r#"create {"id":2,"n":1000}"#]);
}
