//! After a change of key, what is stored is found, ordered and erased under the new one.

use protobase::__private::Descriptor;
use protobase::Timestamp;
use protobase::history::AsOf;
use protobase::operate::{Erasure, Operator};
use protobase_tests::waiting::eventually;

use super::lineage::model;
use super::rig::{Form, Rig};

in_both_forms!(
    every_kind_of_key_change_keeps_a_record_whole,
    the_way_back_keeps_a_record_whole,
    a_row_that_never_had_the_new_key_is_erased_by_its_former_one,
    rows_that_came_to_share_the_former_key_are_told_apart,
    writes_during_the_migration_are_filed_too,
);

const TABLE: &str = "create type stage as enum ('draft', 'live');
    create table t (id int not null, code text not null, stage stage not null, note text)";

/// `columns` are its fields, apart from `note`.
fn keyed(key: &[&str], columns: &[&str]) -> Descriptor {
    let key = key.iter().map(|column| column.to_string()).collect();
    let mut resource = Descriptor { key, ..model("t", &[columns, &["note"]].concat()) };
    if let Some(stage) = resource.fields.iter_mut().find(|field| field.column == "stage") {
        stage.earlier_labels.insert("draft".into(), "pending".into());
    }
    resource
}

const FIELDS: [&str; 3] = ["id", "code", "stage"];

fn table(form: Form, key: &[&str]) -> Rig {
    let table = format!("{TABLE}; alter table t add primary key ({})", key.join(", "));
    let rig = Rig::new(form, &table, &[keyed(key, &FIELDS)]);
    rig.store("insert into t values (1, 'x', 'draft', 'ann 0'), (2, 'y', 'live', 'bob 0')");
    rig
}

fn rekey(columns: &str) -> String {
    format!("alter table t drop constraint if exists t_pkey, add primary key ({columns})")
}

/// Raises the number in both rows' notes.
fn step(number: u8) -> String {
    format!("update t set note = left(note, 4) || {number}")
}

fn operator(rig: &Rig) -> Operator {
    Operator::new(rig.pool()).unwrap()
}

/// A record's notes, oldest first. A delete shows as `gone`.
fn notes(rig: &Rig, key: &[&str]) -> Vec<String> {
    rig.store("select");
    let page = operator(rig).history().record("t", key).load().unwrap();
    let notes = page.entries.iter().rev().map(|entry| match &entry.after {
        Some(after) => after.get("note").unwrap().trim_matches('"').to_owned(),
        None => "gone".into(),
    });
    let mut notes = Vec::from_iter(notes);
    // Filling a new column is a change too.
    notes.dedup();
    notes
}

fn erase(rig: &Rig, key: &[&str]) -> protobase::Result<u64> {
    Ok(operator(rig).erase(&Erasure::record("t", key))?.history)
}

struct Case {
    from: &'static [&'static str],
    change: String,
    to: Descriptor,
    /// The new key of the first row.
    key: &'static [&'static str],
}

fn cases() -> Vec<Case> {
    let case = |from, change: &str, key_columns: &[&str], fields: &[&str], key| Case {
        from,
        change: format!("{change}; {}", rekey(&key_columns.join(", "))),
        to: keyed(key_columns, fields),
        key,
    };
    let added = "alter table t add uid int; update t set uid = 3 - id";
    let with_uid = ["id", "code", "stage", "uid"];
    vec![
        case(&["id"], "select", &["code"], &FIELDS, &["x"]),
        // Each row gets the value that was the other's key.
        case(&["id"], added, &["uid"], &with_uid, &["2"]),
        case(&["id"], &format!("{added}; alter table t drop id"), &["uid"], &with_uid[1..], &["2"]),
        case(
            &["id"],
            "alter table t add uid int default 7",
            &["uid", "id"],
            &with_uid,
            &["7", "1"],
        ),
        case(&["id"], "select", &["code", "id"], &FIELDS, &["x", "1"]),
        case(&["code", "id"], "select", &["id"], &FIELDS, &["1"]),
        case(&["code", "id"], "select", &["id", "code"], &FIELDS, &["1", "x"]),
        case(&["id"], "alter table t alter id type text", &["id"], &FIELDS, &["1"]),
        case(&["id"], "alter table t alter id type numeric(5, 2)", &["id"], &FIELDS, &["1"]),
        case(
            &["id"],
            "alter table t alter id type text using 'u' || id",
            &["id"],
            &FIELDS,
            &["u1"],
        ),
        case(
            &["stage"],
            "alter type stage rename value 'draft' to 'pending'",
            &["stage"],
            &FIELDS,
            &["pending"],
        ),
    ]
}

fn every_kind_of_key_change_keeps_a_record_whole(form: Form) {
    for Case { from, change, to, key } in cases() {
        let rig = table(form, from);
        rig.execute(&step(1));
        rig.execute(&change);
        rig.store(&step(2));
        rig.execute(&step(3));
        rig.migrate(std::slice::from_ref(&to));
        assert_eq!(rig.plan(&[to]).differences, [""; 0]);
        rig.execute(&step(4));
        assert_eq!(notes(&rig, key), ["ann 0", "ann 1", "ann 2", "ann 3", "ann 4"], "{change}");
        erase(&rig, key).unwrap();
        assert!(!rig.holds("ann ") && rig.holds("bob 0"), "{change}");
    }
}

fn the_way_back_keeps_a_record_whole(form: Form) {
    let label = |from, to| format!("alter type stage rename value '{from}' to '{to}'");
    let retype = |to| format!("alter table t alter id type {to} using id::{to}");
    let added = format!("alter table t add uid int; update t set uid = 3 - id; {}", rekey("uid"));
    let dropped = format!("alter table t drop uid; {}", rekey("id"));
    for (from, up, to, down, key) in [
        ("id", added, keyed(&["uid"], &["id", "code", "stage", "uid"]), dropped, "1"),
        ("id", retype("text"), keyed(&["id"], &FIELDS), retype("int"), "1"),
        (
            "stage",
            label("draft", "pending"),
            keyed(&["stage"], &FIELDS),
            label("pending", "draft"),
            "draft",
        ),
    ] {
        let rig = table(form, &[from]);
        rig.execute(&up);
        let migrations = rig.migrate(&[to]);
        rig.store(&step(1));
        rig.execute(&step(2));
        rig.revert(&migrations);
        rig.store(&step(3));
        rig.execute(&down);
        rig.execute(&step(4));
        assert_eq!(notes(&rig, &[key]), ["ann 0", "ann 1", "ann 2", "ann 3", "ann 4"], "{up}");
        erase(&rig, &[key]).unwrap();
        assert!(!rig.holds("ann ") && rig.holds("bob 0"), "{up}");
    }
}

fn a_row_that_never_had_the_new_key_is_erased_by_its_former_one(form: Form) {
    for (uid, bob, plain_works) in [("1", "1", false), ("'2027-01-02'::date", "2027-01-02", true)] {
        let rig = table(form, &["id"]);
        rig.store("delete from t where id = 1");
        let kind = if plain_works { "date" } else { "int" };
        rig.execute(&format!("alter table t add uid {kind}; update t set uid = {uid}"));
        rig.execute(&rekey("uid"));
        rig.migrate(&[keyed(&["uid"], &["id", "code", "stage", "uid"])]);

        assert_eq!(notes(&rig, &[bob]), ["bob 0"]);
        assert_eq!(notes(&rig, &["id=1"]), ["ann 0", "gone"]);
        let page = operator(&rig).history().record("t", &["id=1"]).load().unwrap();
        assert_eq!(page.entries[0].key.iter().collect::<Vec<_>>(), [("id", "1")]);
        // The other row is under its new key, so erasing by its former one must not claim success.
        assert!(erase(&rig, &["id=2"]).is_err());
        assert_eq!(erase(&rig, &[bob]).unwrap(), 1);
        assert!(rig.holds("ann 0") && !rig.holds("bob 0"));
        if !plain_works {
            assert!(erase(&rig, &["1"]).unwrap_err().to_string().contains("id=1"));
        }
        assert_eq!(erase(&rig, &[if plain_works { "1" } else { "id=1" }]).unwrap(), 2);
        assert!(!rig.holds("ann 0"));
    }
}

#[test]
fn a_deleted_row_goes_by_the_last_value_it_had_of_the_new_key() {
    let rig = table(Form::Statements, &["id"]);
    rig.store("update t set code = 'z', note = 'ann 1' where id = 1");
    rig.store("delete from t where id = 1");
    rig.store("insert into t values (1, 'x', 'live', 'cyd 0')");
    rig.execute(&rekey("code"));
    rig.migrate(&[keyed(&["code"], &FIELDS)]);
    assert_eq!(notes(&rig, &["z"]), ["ann 0", "ann 1", "gone"]);
    assert_eq!(notes(&rig, &["x"]), ["cyd 0"]);
}

#[test]
fn a_duplicate_that_made_way_for_the_new_key_stays_a_record_of_its_own() {
    let rig = table(Form::Statements, &["id"]);
    rig.store("insert into t values (3, 'x', 'live', 'cyd 0')");
    rig.execute(&format!("delete from t where id = 3; {}", rekey("code")));
    let migrations = rig.migrate(&[keyed(&["code"], &FIELDS)]);
    assert_eq!(notes(&rig, &["x"]), ["ann 0"]);
    assert_eq!(notes(&rig, &["id=3"]), ["cyd 0", "gone"]);
    let now = operator(&rig).history().as_of("t", &["x"], Timestamp::MAX).unwrap();
    assert!(matches!(now, AsOf::Present(_)));

    rig.revert(&migrations);
    assert_eq!(notes(&rig, &["3"]), ["cyd 0", "gone"]);
}

fn rows_that_came_to_share_the_former_key_are_told_apart(form: Form) {
    let rig = table(form, &["id"]);
    rig.execute(&rekey("code, id"));
    rig.store("insert into t values (1, 'z', 'live', 'cyd 0'), (2, 'w', 'live', 'dan 0')");
    rig.store("delete from t where code = 'w'");
    rig.execute(&step(1));
    rig.migrate(&[keyed(&["code", "id"], &FIELDS)]);
    assert_eq!(notes(&rig, &["x", "1"]), ["ann 0", "ann 1"]);
    assert_eq!(notes(&rig, &["z", "1"]), ["cyd 0", "cyd 1"]);
    assert_eq!(notes(&rig, &["y", "2"]), ["bob 0", "bob 1"]);
    assert_eq!(notes(&rig, &["w", "2"]), ["dan 0", "gone"]);
}

/// The stored changes are rewritten while writers go on, and only then are the triggers replaced.
fn writes_during_the_migration_are_filed_too(form: Form) {
    use diesel::connection::SimpleConnection;
    let rig = table(form, &["id"]);
    rig.execute(&format!(
        "alter table t add uid int; update t set uid = 10 + id; {}",
        rekey("uid")
    ));
    let migrations = rig.plan(&[keyed(&["uid"], &["id", "code", "stage", "uid"])]).migrations;
    let mut writer = rig.connect();
    writer.batch_execute(&format!("begin; {}", step(1))).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            rig.execute(&format!("set changes.lock_timeout = '90s'; {}", migrations[0].up))
        });
        let waiting =
            "select count(*) from pg_locks where not granted and relation = 't'::regclass";
        eventually("the migration waits", || rig.value(waiting) != "0");
        let writes =
            "delete from t where id = 2; insert into t values (3, 'z', 'live', 'cyd 0', 13)";
        writer.batch_execute(&format!("{writes}; commit")).unwrap();
    });
    assert_eq!(notes(&rig, &["11"]), ["ann 0", "ann 1"]);
    assert_eq!(notes(&rig, &["12"]), ["bob 0", "gone"]);
    assert_eq!(notes(&rig, &["13"]), ["cyd 0"]);
}

#[test]
fn spellings_of_the_new_key_are_one_record_and_found_by_their_hash() {
    let rig = table(Form::Statements, &["id"]);
    let hashed = || rig.value("select count(key_hash) from changes.history");
    rig.execute(&format!("alter table t add n numeric; update t set n = id * 1.0; {}", rekey("n")));
    let by_number = rig.migrate(&[keyed(&["n"], &["id", "code", "stage", "n"])]);
    assert_eq!((hashed(), notes(&rig, &["1"])), ("2".into(), vec!["ann 0".into()]));

    let by_code = rig.migrate(&[keyed(&["n", "code"], &["id", "code", "stage", "n"])]);
    assert_eq!(notes(&rig, &["1.00", "x"]), ["ann 0"]);
    rig.revert(&by_code);
    assert_eq!(rig.value("select hashed_key is null from changes.resources"), "false");
    assert_eq!(notes(&rig, &["1.00"]), ["ann 0"]);
    rig.revert(&by_number);
    assert_eq!(notes(&rig, &["1"]), ["ann 0"]);
}

#[test]
fn a_retry_that_is_running_does_not_stop_two_records_from_trading_keys() {
    let rig = table(Form::Statements, &["id"]);
    rig.execute(
        "insert into jobs.jobs (kind, subscription, record, \"group\", state, run_at, payload)
         select jobs.delivery_kind('s'), 's', record, jobs.delivery_group('s', record), 'running', now(),
             json_build_object('change', line::json)
         from changes.log, string_to_table(entries, chr(10)) line, lateral (select
             ('x' || left(encode(sha256(('t' || (nullif(line, '')::json ->> 'key'))::bytea), 'hex'), 16))::bit(64)::bigint) h (record)
         where line <> ''",
    );
    let jobs = || {
        rig.column("select concat_ws(' ', payload::json #> '{change,key}', \"group\", state) from jobs.jobs order by id")
    };
    let before = jobs();
    rig.execute(&format!("alter table t add uid int; update t set uid = 3 - id; {}", rekey("uid")));
    rig.migrate(&[keyed(&["uid"], &["id", "code", "stage", "uid"])]);
    assert_eq!(jobs(), [&*before[1], &before[0]]);
}

#[test]
fn a_partitioned_table_can_take_a_column_that_was_no_field_into_its_key() {
    let tables =
        "create table t (id int primary key, shop text not null, note text) partition by hash (id);
        create table p partition of t for values with (modulus 1, remainder 0)";
    let rig = Rig::new(Form::Rows, tables, &[keyed(&["id"], &["id"])]);
    rig.store("insert into t values (1, 'north', 'ann 0')");
    rig.execute(&format!("{}; {}", rekey("shop, id"), step(1)));
    rig.migrate(&[keyed(&["shop", "id"], &["id", "shop"])]);
    assert_eq!(notes(&rig, &["north", "1"]), ["ann 0", "ann 1"]);
}

#[test]
fn one_migration_changes_the_keys_of_several_tables() {
    let rig = table(Form::Statements, &["id"]);
    let other =
        |key: &[&str]| Descriptor { name: "u".into(), table: "u".into(), ..keyed(key, &FIELDS) };
    rig.execute("create table u (like t including all); create unique index on u (code)");
    rig.migrate(&[keyed(&["id"], &FIELDS), other(&["id"])]);
    rig.execute(&format!("insert into u select * from t; {}", rekey("code")));
    let keys =
        || rig.column("select key from changes.history union all select key from changes.outbox");
    let migrations = rig.migrate(&[keyed(&["code"], &FIELDS), other(&["code"])]);
    assert_eq!(keys().iter().filter(|key| *key == r#"["x"]"#).count(), 2);
    rig.revert(&migrations);
    assert_eq!(keys().iter().filter(|key| *key == "[1]").count(), 2);
    assert_eq!(rig.value("select to_regclass('changes.refiled')"), "NULL");
}

#[test]
fn a_resource_can_be_renamed_as_its_key_changes() {
    let rig = table(Form::Statements, &["id"]);
    rig.execute(&rekey("code"));
    rig.migrate(&[Descriptor { name: "people".into(), ..keyed(&["code"], &FIELDS) }]);
    assert_eq!(notes(&rig, &["x"]), ["ann 0"]);
    operator(&rig).erase(&Erasure::record("people", &["x"])).unwrap();
    assert!(!rig.holds("ann ") && rig.holds("bob 0"));
}

#[test]
fn a_backfill_starts_over_in_the_order_of_the_new_key() {
    let rig = table(Form::Statements, &["id"]);
    rig.execute("insert into t select n, 'c' || n, 'live' from generate_series(3, 600) n");
    let mut backfill = operator(&rig).seed_history("t").unwrap();
    eventually("it has begun", || backfill.step().is_ok() && backfill.progress().rows > 0);
    rig.execute(&rekey("code"));
    rig.migrate(&[keyed(&["code"], &FIELDS)]);
    assert_eq!(backfill.run().unwrap().rows, 600);
    let seeded = "select count(distinct key) from changes.outbox where op = 'SNAPSHOT'";
    assert_eq!(rig.value(seeded), "600");
}

#[test]
fn a_wider_or_renamed_key_rewrites_nothing() {
    let rig = table(Form::Statements, &["id"]);
    let versions = || rig.column("select xmin::text from changes.history");
    let before = versions();
    rig.execute("alter table t alter id type bigint; alter table t rename id to number");
    let mut renamed = keyed(&["number"], &["number", "code", "stage"]);
    renamed.fields[0].was = vec!["id".into()];
    rig.migrate(&[renamed]);
    assert_eq!(versions(), before);
    assert_eq!(notes(&rig, &["1"]), ["ann 0"]);
}

#[test]
fn a_key_whose_not_null_is_not_validated_is_refused() {
    let rig = Rig::new(Form::Statements, "create table t (id int unique, note text)", &[]);
    rig.execute("insert into t values (null), (null)");
    let is_18 = rig.value("select current_setting('server_version_num')::int >= 180000") == "true";
    let constraint = if is_18 { "not null id" } else { "check (id is not null)" };
    rig.execute(&format!("alter table t add constraint filled {constraint} not valid"));
    let install = || rig.install(&[keyed(&["id"], &["id"])]);
    assert!(install().unwrap_err().to_string().contains("can be null"));
    rig.execute("delete from t; alter table t validate constraint filled, alter id set not null");
    install().unwrap();
}
