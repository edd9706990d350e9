//! The snapshot function, and keys as people type them.

use diesel::connection::SimpleConnection;
use protobase::__private::{Descriptor, Schemas, key_from_text, snapshot};
use protobase_tests::waiting::eventually;

use super::rig::{Form, ITEMS, Rig, item, resource};

fn with_key(definition: &str) -> Rig {
    let table = format!(
        "create extension citext; create extension ltree; create table t ({definition}, primary key (a, b))"
    );
    let composite = Descriptor { key: vec!["a".into(), "b".into()], ..resource("t", &["b", "a"]) };
    Rig::new(Form::Statements, &table, &[composite])
}

#[test]
fn batches_visit_each_record_once_in_key_order() {
    for (definition, rows) in [
        (
            "a timestamptz, b bytea",
            "('2027-01-01', 'a'), ('2027-01-01', 'b'), ('infinity', ''), ('0001-01-01 BC', '')",
        ),
        ("a citext, b ltree", "('a', 'x'), ('A', 'x.y'), ('B', 'a'), ('c', 'a')"),
        ("a int[], b jsonb", "('{1}', '1'), ('{1}', '\"x\"'), ('{1,2}', 'null'), ('{}', '{}')"),
    ] {
        let rig = with_key(definition);
        rig.execute(&format!("insert into t values {rows}"));
        let mut conn = rig.connect();
        let mut next = |after: Option<&str>| {
            snapshot(&mut conn, &Schemas::default(), "t", None, after, 1).unwrap().last
        };
        let keys: Vec<_> =
            std::iter::successors(next(None), |last| next(Some(last))).take(9).collect();
        assert_eq!(keys.len(), 4, "{definition}");
        let images = |op| {
            rig.column(&format!(
                "select key || new from changes.outbox where op = '{op}' order by 1"
            ))
        };
        assert_eq!(images("SNAPSHOT"), images("INSERT"));
    }
}

#[test]
fn a_snapshot_waits_for_a_writer_and_skips_nothing() {
    let tables = format!("{ITEMS}; insert into items values (1, 'a'), (2, 'b'), (3, 'c')");
    let rig = Rig::new(Form::Statements, &tables, &[item()]);
    let mut writer = rig.connect();
    writer
        .batch_execute(
            "begin; update items set name = 'x' where id = 1; update items set id = 9 where id = 2",
        )
        .unwrap();
    let batch = std::thread::scope(|scope| {
        let reader = scope
            .spawn(|| snapshot(&mut rig.connect(), &Schemas::default(), "items", None, None, 2));
        let waiting = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually("the snapshot waits", || rig.value(waiting) == "1");
        writer.batch_execute("commit").unwrap();
        reader.join().unwrap().unwrap()
    });
    assert_eq!((batch.appended, batch.last.as_deref()), (1, Some("[2]")));
    assert_eq!(
        rig.value("select new from changes.outbox order by id desc limit 1"),
        r#"{"id":1,"name":"x"}"#
    );
}

#[test]
fn a_typed_key_comes_out_as_it_is_stored() {
    let rig = with_key("a numeric(5, 2), b timestamptz");
    rig.execute("insert into t values (5, '2027-01-02 12:00+02')");
    let key = |resource, parts: &[&str]| {
        key_from_text(&mut rig.connect(), &Schemas::default(), resource, parts)
            .map_err(|e| e.to_string())
    };
    assert_eq!(
        key("t", &[" 5", "2027-01-02 10:00"]).unwrap(),
        rig.value("select key from changes.outbox")
    );
    assert!(key("t", &["five", "2027-01-02"]).unwrap_err().contains("no key of `t`"));
    assert!(key("t", &["5"]).unwrap_err().contains("(a, b)"));
    assert!(key("u", &["5"]).unwrap_err().contains("no resource is named `u`"));
}
