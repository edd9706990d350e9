//! What the catalog knows of a table's resources and columns, through renames and reverts.

use protobase::__private::Descriptor;

use super::lineage::{TABLE, model, named, planted};
use super::rig::{Form, Rig, resource};

/// The names of each table's resources.
fn lineages(rig: &Rig) -> Vec<String> {
    rig.column(
        "select string_agg(name, ' ' order by name) from changes.resources group by origin order by 1",
    )
}

#[test]
fn a_renamed_resource_knows_its_fields_from_before() {
    let table = "create table t (id int primary key, notes text)";
    let rig = Rig::new(Form::Statements, table, &[resource("t", &["id", "notes"])]);
    rig.execute(
        "alter table t rename notes to remarks; alter table t add rank int not null default 4",
    );
    rig.execute("alter table t rename to u");
    let mut renamed = resource("u", &["id", "remarks", "rank"]);
    (renamed.fields[1].name, renamed.fields[2].nullable) = ("notes".into(), false);
    rig.migrate(&[renamed]);
    let stored = |path| {
        rig.value(&format!(
            "select descriptor #>> '{path}' from changes.resources where name = 'u'"
        ))
    };
    assert_eq!([stored("{fields,1,was,0}"), stored("{fields,2,default}")], ["notes", "4"]);
}

#[test]
fn a_name_belongs_to_the_table_that_had_it_last() {
    let rig = planted(model("t", &["id", "mail"]));
    rig.execute("alter table t rename to u");
    rig.migrate(&[model("u", &["id", "mail"])]);
    assert_eq!(lineages(&rig), ["t u"]);

    rig.execute("create table t (like u including all)");
    rig.migrate(&[model("t", &["id", "mail"]), model("u", &["id", "mail"])]);
    assert_eq!(lineages(&rig), ["t", "u"]);

    rig.execute("alter table u rename to v");
    rig.migrate(&[model("t", &["id", "mail"]), model("v", &["id", "mail"])]);
    assert_eq!(lineages(&rig), ["t", "u v"]);

    rig.migrate(&[model("t", &["id", "mail"])]);
    rig.migrate(&[model("t", &["id", "mail"]), model("v", &["id", "mail"])]);
    assert_eq!(lineages(&rig), ["t", "u v"]);
}

#[test]
fn a_column_rename_is_followed_when_the_resource_gets_its_name_back() {
    let former_names = |rig: &Rig| {
        rig.value("select descriptor #>> '{fields,1,was}' from changes.resources where name = 't'")
    };
    for by_revert in [true, false] {
        let rig = planted(model("t", &["id", "mail"]));
        rig.execute("alter table t rename mail to address");
        let mut renamed = named("people", &["id", "address"]);
        renamed.fields[1].name = "mail".into();
        let migrations = rig.migrate(&[renamed]);
        if by_revert {
            rig.revert(&migrations);
        } else {
            rig.execute("alter table t rename address to mail");
            rig.migrate(&[model("t", &["id", "mail"])]);
        }
        assert_eq!(former_names(&rig), r#"["address"]"#);
        assert_eq!(lineages(&rig), ["people t"]);
    }
}

#[test]
fn a_resource_keeps_its_origin_through_a_redo_or_a_time_without_triggers() {
    let rig = Rig::new(Form::Statements, TABLE, &[]);
    let origin = || rig.value("select origin from changes.resources");
    let migrations = rig.migrate(&[model("t", &["id"])]);
    let first = origin();
    rig.revert(&migrations);
    migrations.iter().for_each(|migration| rig.execute(&migration.up));
    assert_eq!(origin(), first);

    rig.migrate(&[]);
    rig.execute("alter table t rename to u");
    rig.migrate(&[Descriptor { name: "t".into(), ..model("u", &["id"]) }]);
    assert_eq!(origin(), first);
}

#[test]
fn one_branch_can_rename_a_resource_that_another_changes() {
    let rig = planted(model("t", &["id", "mail"]));
    let other_branch = rig.plan(&[model("t", &["id", "mail", "shop"])]).migrations;
    rig.migrate(&[named("people", &["id", "mail"])]);
    other_branch.iter().for_each(|migration| rig.execute(&migration.up));
    rig.migrate(&[named("people", &["id", "mail", "shop"])]);
    assert_eq!(lineages(&rig), ["people t"]);
}
