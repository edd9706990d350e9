//! Values that were stored before their field changed its type.

use diesel::connection::SimpleConnection;
use protobase::__private::{Schemas, install};
use protobase::history::AsOf;
use protobase::prelude::*;

use super::builds::{NewStage, OldStage, RELABEL, STAGE, app, build, fail_once, retry_now};
use super::rig::{Form, Rig, drain};

macro_rules! builds {
    ($($module:ident: $(#[$attribute:meta])* $rust:ty = $sql:ty;)*) => {
        $(build!($module (id) { id: i32 = Int4, $(#[$attribute])* v: $rust = $sql });)*
    };
}

builds! {
    maybe_text: Option<String> = Nullable<Text>;
    text: String = Text;
    text_or_anon: #[resource(default = "anon")] String = Text;
    flag: bool = Bool;
    number: i32 = Int4;
    number_or_nine: #[resource(default = 9)] i32 = Int4;
    maybe_number: Option<i32> = Nullable<Int4>;
    wide: i64 = Int8;
    real: f64 = Float8;
    numbers: Vec<i32> = Array<Int4>;
    document: serde_json::Value = Jsonb;
    bytes: Vec<u8> = Bytea;
    old_stage: OldStage = Text;
    new_stage: NewStage = Text;
    maybe_stage: Option<OldStage> = Nullable<Text>;
}

/// Such as `Some("a")`.
fn value(record: &impl std::fmt::Debug) -> String {
    let shown = format!("{record:?}");
    shown.split_once("v: ").unwrap().1.trim_end_matches(" }").into()
}

fn note<R: Resource>(event: &Event<R>) -> Option<String> {
    Some(value(event.record()))
}

fn table<R: Resource>(column: &str) -> Rig {
    let table = format!("{STAGE}; create table t (id int primary key, v {column})");
    Rig::new(Form::Statements, &table, &[R::descriptor().clone()])
}

/// What the new build reads of a value, which is the same in a retry, the outbox, history and `as_of`.
fn read<Old: Resource, New: Resource<Key = i32>>(column: &str, old: &str, change: &str) -> String {
    let rig = table::<Old>(column);
    fail_once::<Old>(&rig, &format!("insert into t values (1, {old})"));
    rig.execute(&format!("insert into t values (2, {old})"));
    rig.execute(change);
    rig.install(&[New::descriptor().clone()]).unwrap();
    assert_eq!(rig.plan(&[New::descriptor().clone()]).differences, [""; 0]);
    let (new, seen) = app::<New>(&rig, note);
    retry_now(&rig, &new);

    let history = new.history::<New>().load().unwrap().entries;
    let first = history.last().unwrap();
    let AsOf::Present(then) = new.history::<New>().as_of(&1, first.written_at).unwrap() else {
        panic!("the record is missing");
    };
    let mut values = seen.all();
    assert_eq!(values.len(), history.len());
    values.extend(history.iter().map(|entry| value(entry.record())).chain([value(&then)]));
    values.dedup();
    values.join(" or ")
}

fn retype(to: &str, using: &str) -> String {
    format!("alter table t alter v type {to} using {using}")
}

const FILL: &str = "update t set v = 'anon' where v is null; alter table t alter v set not null";

#[test]
fn a_null_from_before_not_null_reads_as_the_default() {
    assert_eq!(read::<maybe_text::Row, text_or_anon::Row>("text", "null", FILL), r#""anon""#);
    let with_constant = format!("{FILL}, alter v set default 'anon'");
    assert_eq!(read::<maybe_text::Row, text::Row>("text", "null", &with_constant), r#""anon""#);
}

#[test]
fn a_renamed_label_reads_as_its_variant() {
    assert_eq!(read::<old_stage::Row, new_stage::Row>("stage", "'draft'", RELABEL), "Pending");
}

#[test]
fn a_retyped_value_reads_as_its_cast() {
    let to_int = retype("int", "v::int");
    assert_eq!(read::<flag::Row, number::Row>("bool", "true", &to_int), "1");
    assert_eq!(read::<real::Row, number_or_nine::Row>("float8", "1.6", &to_int), "2");
    assert_eq!(read::<text::Row, number_or_nine::Row>("text", "' 12'", &to_int), "12");
    let to_bool = retype("bool", "v::bool");
    assert_eq!(read::<number::Row, flag::Row>("int", "0", &to_bool), "false");
    assert_eq!(read::<number::Row, numbers::Row>("int", "4", &retype("int[]", "array[v]")), "[4]");
    let to_json = retype("jsonb", "to_jsonb(v)");
    assert_eq!(read::<text::Row, document::Row>("text", "'a'", &to_json), r#"String("a")"#);
    assert_eq!(read::<text::Row, bytes::Row>("text", "'a'", &retype("bytea", "v::bytea")), "[97]");
}

#[test]
fn a_value_with_no_cast_reads_as_the_default_or_none() {
    let to_int = retype("int", "0");
    assert_eq!(read::<text::Row, number_or_nine::Row>("text", "'many'", &to_int), "9");
    assert_eq!(read::<wide::Row, number_or_nine::Row>("int8", "1e12", &to_int), "9");
    assert_eq!(read::<text::Row, maybe_number::Row>("text", "'many'", &to_int), "None");
}

fn refusal<Old: Resource, New: Resource>(column: &str, change: &str) -> String {
    let rig = table::<Old>(column);
    rig.execute(change);
    rig.install(&[New::descriptor().clone()]).unwrap_err().to_string()
}

#[test]
fn migrate_asks_for_what_old_values_need() {
    for refusal in [
        refusal::<maybe_text::Row, text::Row>("text", FILL),
        refusal::<text::Row, number::Row>("text", &retype("int", "0")),
        refusal::<wide::Row, number::Row>("int8", &retype("int", "0")),
        refusal::<numbers::Row, number::Row>("int[]", &retype("int", "0")),
    ] {
        assert!(refusal.contains("`v`") && refusal.contains("#[resource(default"), "{refusal}");
    }
    let refusal = refusal::<old_stage::Row, old_stage::Row>("stage", RELABEL);
    assert!(refusal.contains(r#"#[field(was = "draft")]"#), "{refusal}");
}

#[test]
fn an_earlier_build_reads_the_later_label_before_and_after_a_revert() {
    let rig = table::<old_stage::Row>("stage");
    let (old, seen) = app::<old_stage::Row>(&rig, note);
    rig.execute(RELABEL);
    let migrations = rig.migrate(&[new_stage::Row::descriptor().clone()]);
    rig.execute("insert into t values (1, 'pending')");
    drain(&old);
    rig.execute("insert into t values (2, 'pending')");
    rig.revert(&migrations);
    rig.execute("alter type stage rename value 'pending' to 'draft'");
    drain(&old);
    assert_eq!(seen.all(), ["Draft", "Draft"]);
    assert_eq!(rig.plan(&[old_stage::Row::descriptor().clone()]).differences, [""; 0]);
}

#[test]
fn a_transaction_that_migrates_between_its_writes_has_a_readable_before() {
    let rig = table::<flag::Row>("bool");
    rig.execute("insert into t values (1, true)");
    let mut conn = rig.connect();
    conn.build_transaction()
        .read_committed()
        .run(|conn| {
            conn.batch_execute(&format!("update t set v = false; {}", retype("int", "v::int")))?;
            install(conn, &Schemas::default(), &[number::Row::descriptor().clone()], None)?;
            Ok::<_, protobase::Error>(conn.batch_execute("update t set v = 7")?)
        })
        .unwrap();
    let (new, _) = app::<number::Row>(&rig, note);
    drain(&new);
    let last = new.history::<number::Row>().load().unwrap().entries.remove(0);
    assert_eq!((last.before.as_ref().unwrap().v, last.record().v), (1, 7));
}

#[test]
fn a_value_that_a_revert_leaves_unreadable_says_what_it_needs() {
    let rig = table::<number::Row>("int");
    let (old, _) = app::<number::Row>(&rig, note);
    rig.execute(&retype("text", "v"));
    let migrations = rig.migrate(&[text::Row::descriptor().clone()]);
    rig.execute("insert into t values (1, 'many')");
    rig.revert(&migrations);
    rig.execute(&retype("int", "0"));
    drain(&old);
    assert!(rig.value("select last_error from jobs.jobs").contains("#[resource(default"));

    let (mended, seen) = app::<number_or_nine::Row>(&rig, note);
    retry_now(&rig, &mended);
    assert_eq!(seen.all(), ["9"]);
}

#[test]
fn a_value_that_is_newer_than_the_build_waits_and_is_not_replaced() {
    let rig = table::<maybe_stage::Row>("stage");
    let (old, seen) = app::<maybe_stage::Row>(&rig, note);
    rig.execute("alter type stage add value 'closed'");
    rig.execute("insert into t values (1, 'closed')");
    rig.install(&[maybe_stage::Row::descriptor().clone()]).unwrap();
    drain(&old);
    assert_eq!(seen.all(), [""; 0]);
    assert!(rig.value("select last_error from jobs.jobs").contains("`v`"));
}
