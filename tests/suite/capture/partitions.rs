//! Partitions and inheritance, which get row triggers whichever form is asked for.

use super::rig::{Form, ITEMS, Rig, item};

in_both_forms!(
    every_route_gives_one_change,
    truncate_reads_each_partition_once,
    a_covered_partition_has_its_truncate_captured,
    a_table_that_gets_a_parent_needs_row_triggers,
);

fn partitioned(form: Form) -> Rig {
    let tables = format!(
        "{ITEMS} partition by range (id);
         create table low partition of items for values from (0) to (10) partition by range (id);
         create table lowest partition of low default;
         create table middle (other text, secret text, name text, id int not null);
         alter table items attach partition middle for values from (10) to (20)"
    );
    let rig = Rig::new(form, &tables, &[item()]);
    rig.execute("create table late partition of items for values from (20) to (30)");
    rig
}

fn every_route_gives_one_change(form: Form) {
    let rig = partitioned(form);
    rig.execute(
        "insert into items values (1, 'a'); insert into middle (id, name) values (11, 'b')",
    );
    rig.execute("insert into late values (21, 'c'); update lowest set name = 'x'");
    rig.execute("update items set id = 22 where id = 11");
    let expected = [
        "create 1 >a",
        "update 1 a>x name",
        "create 11 >b",
        "delete 11 b>",
        "create 21 >c",
        "create 22 >b",
    ];
    assert_eq!(rig.events(), expected);
}

fn truncate_reads_each_partition_once(form: Form) {
    let rig = partitioned(form);
    let fill = "set local changes.capture = off; truncate items; insert into items values (1, 'a'), (11, 'b'), (21, 'c')";
    rig.execute(fill);
    rig.execute("truncate items");
    assert_eq!(rig.value("select count(*) from changes.outbox"), "3");
    assert_eq!(rig.events(), ["delete 1 a>", "delete 11 b>", "delete 21 c>"]);

    assert!(rig.drift(&[]).contains("the partition `late` lacks its TRUNCATE trigger"));
    rig.install(&[item()]).unwrap();
    rig.execute(fill);
    rig.execute("alter table items detach partition middle; truncate middle, low, late");
    assert_eq!(rig.events(), ["delete 1 a>", "delete 21 c>"]);
    assert_eq!(rig.drift(&[]), "");

    rig.execute("alter table lowest disable trigger items_changes");
    assert!(rig.drift(&[]).contains("`items_changes` on `lowest` is disabled"));
    rig.install(&[item()]).unwrap();
    assert_eq!(rig.drift(&[]), "");
}

fn a_table_that_gets_a_parent_needs_row_triggers(form: Form) {
    let rig = Rig::items(form);
    rig.execute("create table things (id int, name text); alter table items inherit things");
    assert_eq!(rig.drift(&[]).contains("needs row triggers"), form == Form::Statements);
    rig.install(&[item()]).unwrap();
    rig.execute("insert into items values (1, 'a'); update things set name = 'b'");
    assert_eq!(rig.events(), ["create 1 >b"]);
}

fn a_covered_partition_has_its_truncate_captured(form: Form) {
    let rig = partitioned(form);
    rig.execute("set local changes.capture = off; insert into late values (21, 'c')");
    rig.execute("select changes.cover_partitions()");
    rig.execute("truncate late");
    assert_eq!(rig.events(), ["delete 21 c>"]);
    assert_eq!(rig.drift(&[]), "");
}
