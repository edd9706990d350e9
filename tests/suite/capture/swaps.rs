//! A sensitive column stays hidden when it takes the name of a visible one.

use diesel::connection::SimpleConnection;
use protobase::__private::Descriptor;
use protobase::operate::Operator;
use protobase::testing::{TestDatabase, TestServer};

use super::lineage::model;
use super::rig::{Form, Rig};

in_both_forms!(
    swapped_names_reveal_nothing,
    nor_do_they_in_a_restored_database,
    nor_to_a_transaction_that_is_older_than_the_swap,
    a_swap_is_migrated_once_the_model_follows_it,
    other_changes_of_columns_hide_nothing,
);

const TABLE: &str =
    "create table t (id int primary key, early int, late int, name text default 'open',
    secret text default 'PLANTED', n int default 0); alter table t drop early";
const SWAP: &str = "alter table t rename name to x; alter table t rename secret to name; alter table t rename x to secret";
const WRITES: &str = "insert into t (id) values (1), (2); update t set n = n + 1;
    update t set n = 5 where id = 1; delete from t where id = 2; truncate t";

fn models() -> [Descriptor; 1] {
    [model("t", &["id", "name", "!secret", "n"])]
}

/// Each write in its own transaction.
fn write(conn: &mut impl SimpleConnection) {
    WRITES.split(';').for_each(|write| conn.batch_execute(write).unwrap());
}

fn assert_hidden(rig: &Rig, change: &str) {
    // This connection has every statement cached from before the change.
    let mut warm = rig.connect();
    write(&mut warm);
    rig.execute(change);
    write(&mut warm);
    write(&mut rig.connect());
    rig.execute("insert into t (id) values (3)");
    let backfill = Operator::new(rig.pool()).unwrap().seed_history("t").unwrap().run();
    assert!(backfill.unwrap_err().to_string().contains("sensitive"), "{change}");
    let creates = rig.history().into_iter().filter(|entry| entry.starts_with("create"));
    assert_eq!(creates.count(), 7, "{change}");
    assert!(!rig.holds("PLANTED"), "{change}");
    assert!(rig.drift(&[]).contains("`name` was a sensitive column"), "{}", rig.drift(&[]));
}

const CHANGES: [&str; 3] = [
    SWAP,
    "alter table t rename name to old; alter table t rename secret to name; alter table t add secret text",
    "alter table t drop name; alter table t rename secret to name; alter table t add secret text",
];

fn swapped_names_reveal_nothing(form: Form) {
    for change in CHANGES {
        assert_hidden(&Rig::new(form, TABLE, &models()), change);
    }
    let rig = Rig::new(form, TABLE, &models());
    rig.execute("alter table t drop secret, add secret text default 'PLANTED'");
    assert_hidden(&rig, SWAP);
}

#[test]
fn nor_do_they_in_a_partition_whose_columns_are_in_another_order() {
    let tables = "create table t (id int primary key, name text default 'open', secret text default 'PLANTED',
            n int default 0) partition by range (id);
        create table p (n int, secret text, name text, id int not null);
        alter table t attach partition p default";
    assert_hidden(&Rig::new(Form::Rows, tables, &models()), SWAP);
}

fn nor_do_they_in_a_restored_database(form: Form) {
    let server = TestServer::start();
    let old = Rig::on(server.database(), form);
    old.execute(TABLE);
    old.install(&models()).unwrap();
    // A dump closes the gaps that dropped columns leave, from before and after the migration.
    old.execute("alter table t drop late");
    let restored = |source: &TestDatabase| {
        let (new, dump) = (server.database(), tempfile::NamedTempFile::new().unwrap());
        let mut save = server.program("pg_dump");
        assert!(
            save.args(["-Fc", "-f"]).arg(dump.path()).arg(source.url()).status().unwrap().success()
        );
        let mut restore = server.program("pg_restore");
        assert!(restore.args(["-1", "-d", new.url()]).arg(dump.path()).status().unwrap().success());
        Rig::on(new, form)
    };
    for change in CHANGES {
        let new = restored(&old);
        assert_eq!(new.drift(&[]), "");
        assert_hidden(&new, change);
        assert!(new.holds("open"));
    }
    old.execute(SWAP);
    let new = restored(&old);
    write(&mut new.connect());
    assert!(!new.holds("PLANTED"));
}

fn nor_to_a_transaction_that_is_older_than_the_swap(form: Form) {
    for change in [SWAP, "alter table t rename name to title"] {
        let rig = Rig::new(form, TABLE, &models());
        let mut writer = rig.connect();
        writer.batch_execute("begin isolation level repeatable read; select 1").unwrap();
        rig.execute(change);
        writer.batch_execute("insert into t (id) values (1); commit").unwrap();
        writer.batch_execute("insert into t (id) values (2)").unwrap();
        assert_eq!(rig.history(), [1, 2].map(|id| format!(r#"create {{"id":{id},"n":0}}"#)));
    }
}

fn a_swap_is_migrated_once_the_model_follows_it(form: Form) {
    let rig = Rig::new(form, TABLE, &models());
    let unaware = [model("t", &["id", "name", "!secret", "n", "late"])];
    let from_elsewhere = rig.plan(&unaware).migrations;
    rig.execute(SWAP);
    let refusal = rig.install(&models()).unwrap_err().to_string();
    assert!(refusal.contains("`name` was a sensitive column"), "{refusal}");
    assert!(rig.error_of(&from_elsewhere[0].up).contains("was a sensitive column"));

    let migrations = rig.migrate(&[model("t", &["id", "!name", "secret", "n"])]);
    assert_eq!(rig.drift(&[]), "");
    rig.store("insert into t (id) values (1)");
    assert!(rig.holds("open"));

    rig.revert(&migrations);
    rig.store("insert into t (id) values (2)");
    rig.execute(SWAP);
    assert_eq!(rig.plan(&models()).differences, [""; 0]);
    rig.store("insert into t (id) values (3)");
    assert!(rig.holds("open") && !rig.holds("PLANTED"));
}

fn other_changes_of_columns_hide_nothing(form: Form) {
    for change in [
        "alter table t drop late",
        "alter table t drop name, add name text default 'open'",
        "alter table t drop secret, add secret text",
        "alter table t rename late to later; alter table t rename secret to token",
    ] {
        let rig = Rig::new(form, TABLE, &models());
        rig.execute(&format!("{change}; insert into t (id) values (1)"));
        assert_eq!(rig.history(), [r#"create {"id":1,"name":"open","n":0}"#], "{change}");
    }
}
