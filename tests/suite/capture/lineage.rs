//! Scrubbing and erasing reach what was stored under earlier names and declarations.

use protobase::__private::Descriptor;
use protobase::operate::{Erasure, Operator};

use super::rig::{Form, Rig, resource};

pub const TABLE: &str = "create table t (id int primary key, mail text not null unique, shop text)";

/// With events, so that its changes are in the log too.
pub fn model(table: &str, columns: &[&str]) -> Descriptor {
    Descriptor { events: vec!["created".into()], ..resource(table, columns) }
}

pub fn named(name: &str, columns: &[&str]) -> Descriptor {
    Descriptor { name: name.into(), ..model("t", columns) }
}

pub fn planted(resource: Descriptor) -> Rig {
    let rig = Rig::new(Form::Statements, TABLE, &[resource]);
    rig.store("insert into t values (1, 'PLANTED', 'north')");
    assert!(rig.value("select entries from changes.log").contains("PLANTED"));
    rig
}

fn renamed_twice() -> Rig {
    let rig = planted(model("t", &["id", "mail"]));
    for (from, to) in [("t", "u"), ("u", "v")] {
        rig.execute(&format!("alter table {from} rename to {to}"));
        rig.migrate(&[model(to, &["id", "mail"])]);
    }
    assert_eq!(rig.plan(&[model("v", &["id", "mail"])]).differences, [""; 0]);
    assert!(rig.holds("PLANTED"));
    rig
}

#[test]
fn undoing_a_rename_that_revealed_a_field_scrubs_it() {
    let rig = Rig::new(Form::Statements, TABLE, &[model("t", &["id", "!shop"])]);
    let migrations = rig.migrate(&[named("people", &["id", "shop"])]);
    rig.store("insert into t values (1, 'a', 'PLANTED')");
    assert!(rig.holds("PLANTED"));
    rig.revert(&migrations);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn undoing_a_reveal_scrubs_what_was_stored_under_a_later_name() {
    let rig = Rig::new(Form::Statements, TABLE, &[model("t", &["id", "!shop"])]);
    let reveal = rig.migrate(&[model("t", &["id", "shop"])]);
    let rename = rig.migrate(&[named("people", &["id", "shop"])]);
    rig.store("insert into t values (1, 'a', 'PLANTED')");
    rig.revert(&rename);
    assert!(rig.holds("PLANTED"));
    rig.revert(&reveal);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn a_renamed_table_is_scrubbed_under_its_old_names() {
    let rig = renamed_twice();
    rig.migrate(&[model("v", &["id", "!mail"])]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn a_renamed_table_is_erased_under_its_old_names() {
    let rig = renamed_twice();
    let erased = Operator::new(rig.pool()).unwrap().erase(&Erasure::record("v", &["1"])).unwrap();
    assert_eq!((erased.history, erased.log), (1, 1));
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn a_resource_can_be_renamed_as_a_field_becomes_sensitive() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.migrate(&[Descriptor { name: "people".into(), ..model("t", &["id", "!mail"]) }]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn was_cannot_name_another_fields_column() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.execute("alter table t rename mail to old_mail; alter table t add mail text");
    let mut both = model("t", &["id", "old_mail", "mail"]);
    both.fields[1].was = vec!["mail".into()];
    assert!(rig.install(&[both]).unwrap_err().to_string().contains("cannot be told apart"));
}

#[test]
fn a_former_tenant_is_scrubbed() {
    let rig = planted(Descriptor { tenant: Some("mail".into()), ..model("t", &["id", "mail"]) });
    rig.migrate(&[model("t", &["id", "mail"])]);
    rig.migrate(&[model("t", &["id", "!mail"])]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn a_tenant_that_only_equals_a_scrubbed_value_stays() {
    let by_shop = |columns| Descriptor { tenant: Some("shop".into()), ..model("t", columns) };
    let rig = planted(by_shop(&["id", "mail", "shop"]));
    rig.store("insert into t values (2, 'south', 'south')");
    rig.migrate(&[by_shop(&["id", "!mail", "shop"])]);
    assert_eq!(rig.column("select tenant from changes.history order by 1"), ["north", "south"]);
    assert!(rig.column("select entries from changes.log").concat().contains(r#""tenant":"south""#));
}

#[test]
fn a_former_key_cannot_become_sensitive() {
    let rig = planted(model("t", &["mail", "id"]));
    let refusal = || rig.install(&[model("t", &["id", "!mail"])]).unwrap_err().to_string();
    assert!(refusal().contains("`mail` was part of the key"));
    rig.migrate(&[model("t", &["id", "mail"])]);
    assert!(refusal().contains("`mail` was part of the key"));
}

#[test]
fn a_column_that_may_have_been_renamed_into_secrecy_needs_was() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.execute("alter table t rename mail to address");
    let mut hidden = [model("t", &["id", "!address"])];
    assert!(rig.install(&hidden).unwrap_err().to_string().contains(r#"was = "mail""#));
    hidden[0].fields[1].was = vec!["mail".into()];
    rig.migrate(&hidden);
    assert!(!rig.holds("PLANTED"));
}

const QUOTING_ERROR: &str = "insert into changes.subscriptions (name, pattern, cursor, last_error)
    values ('s', 'other.created, t.created', 1, 'cannot mail PLANTED')";

#[test]
fn the_error_of_a_subscription_with_several_patterns_is_scrubbed() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.execute(QUOTING_ERROR);
    rig.migrate(&[model("t", &["id", "!mail"])]);
    assert!(!rig.holds("PLANTED"));
}

#[test]
fn an_error_that_outlived_its_job_is_erased() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.execute(QUOTING_ERROR);
    Operator::new(rig.pool()).unwrap().erase(&Erasure::record("t", &["1"])).unwrap();
    assert!(!rig.holds("PLANTED"));
}
