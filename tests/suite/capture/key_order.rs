//! A record's events stay in order through a change of key, and carry the key of their build.

use protobase::prelude::*;

use super::builds::{NewStage, OldStage, RELABEL, STAGE, app, build, fail_once, retry_now};
use super::rig::{Form, Rig, drain};

in_both_forms!(no_update_overtakes_a_pending_create, an_earlier_build_shows_its_own_key);

build!(by_id (id) { id: i32 = Int4, stage: OldStage = Text, n: i32 = Int4 });
build!(by_text (id) { id: String = Text, stage: OldStage = Text, n: i32 = Int4 });
build!(by_uid (uid) { id: i32 = Int4, n: i32 = Int4, #[resource(default = 0)] uid: i32 = Int4 });
build!(only_uid (uid) { n: i32 = Int4, #[resource(default = 0)] uid: i32 = Int4 });
build!(by_stage (stage) { stage: OldStage = Text, n: i32 = Int4 });
build!(by_new_stage (stage) { stage: NewStage = Text, n: i32 = Int4 });

const TO_UID: &str =
    "alter table t add uid int not null default 70, drop constraint t_pkey, add primary key (uid)";

fn table<R: Resource>(form: Form) -> Rig {
    let key = &R::descriptor().key[0];
    let table =
        format!("{STAGE}; create table t (id int, stage stage, n int, primary key ({key}))");
    Rig::new(form, &table, &[R::descriptor().clone()])
}

fn note<R: Resource>(event: &Event<R>) -> Option<String> {
    Some(format!("{} {}", event.as_any().key(), event.as_any().data().unwrap()["after"]["n"]))
}

fn deliveries<Old: Resource, New: Resource>(form: Form, change: &str) -> Vec<String> {
    let rig = table::<Old>(form);
    fail_once::<Old>(&rig, "insert into t values (1, 'draft', 0)");
    let (old, overtook) = app::<Old>(&rig, note);
    rig.execute(change);
    rig.execute("update t set n = 1");
    drain(&old);
    rig.execute("update t set n = 2");

    rig.install(&[New::descriptor().clone()]).unwrap();
    let (new, seen) = app::<New>(&rig, note);
    rig.execute("update t set n = 3");
    drain(&new);
    assert_eq!([overtook.all(), seen.all()].concat(), [""; 0], "{change}");
    retry_now(&rig, &new);
    seen.all()
}

fn no_update_overtakes_a_pending_create(form: Form) {
    let all = |key: &str| [0, 1, 2, 3].map(|n| format!("{key} {n}"));
    assert_eq!(deliveries::<by_id::Row, by_uid::Row>(form, TO_UID), all(r#"{"uid":70}"#));
    let without_id = format!("{TO_UID}, drop id");
    assert_eq!(deliveries::<by_id::Row, only_uid::Row>(form, &without_id), all(r#"{"uid":70}"#));
    assert_eq!(
        deliveries::<by_id::Row, by_text::Row>(form, "alter table t alter id type text"),
        all(r#"{"id":"1"}"#)
    );
    assert_eq!(
        deliveries::<by_stage::Row, by_new_stage::Row>(form, RELABEL),
        all(r#"{"stage":"pending"}"#)
    );
}

fn an_earlier_build_shows_its_own_key(form: Form) {
    let rig = table::<by_id::Row>(form);
    let (old, seen) = app::<by_id::Row>(&rig, note);
    rig.execute("insert into t values (1, 'draft', 0)");
    rig.execute(TO_UID);
    let mut newer = by_uid::Row::descriptor().clone();
    newer.fields.push(by_id::Row::descriptor().fields[1].clone());
    rig.install(&[newer]).unwrap();
    rig.execute("update t set n = 1");
    drain(&old);
    assert_eq!(seen.all(), [r#"{"id":1} 0"#, r#"{"id":1} 1"#]);
}

#[test]
fn rows_that_had_one_key_in_turn_no_longer_wait_for_each_other() {
    let rig = table::<by_id::Row>(Form::Statements);
    fail_once::<by_id::Row>(&rig, "insert into t values (1, 'draft', 0)");
    fail_once::<by_id::Row>(&rig, "delete from t");
    fail_once::<by_id::Row>(&rig, "insert into t values (1, 'live', 5)");
    rig.execute(TO_UID);
    rig.install(&[by_uid::Row::descriptor().clone()]).unwrap();
    let (new, seen) = app::<by_uid::Row>(&rig, note);
    drain(&new);
    assert_eq!(seen.take(), [r#"{"uid":70} 5"#]);
    retry_now(&rig, &new);
    assert_eq!(seen.take(), [r#"{"id":1} 0"#, r#"{"id":1} null"#]);
}
