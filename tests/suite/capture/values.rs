//! Awkward types, values and names.

use diesel::prelude::*;
use protobase::__private::{Descriptor, quote};
use protobase::prelude::*;
use serde_json::json;

use super::rig::{Form, Rig, resource};

in_both_forms!(
    images_do_not_depend_on_the_writer_or_the_path,
    values_that_are_equal_but_not_the_same_are_changes,
    a_value_that_rust_cannot_hold_stops_only_its_record,
    any_name_works,
    wide_rows_work,
);

/// A type, a value, and its image value.
const VALUES: &[(&str, &str, &str)] = &[
    (
        "json",
        "'{\"a\":\n\"\\u0000\", \"b\":1e999999}'",
        r#""{\"a\":\n\"\\u0000\", \"b\":1e999999}""#,
    ),
    ("jsonb", "'null'", r#""null""#),
    ("json[]", "array['{}'::json, null]", r#"["{}",null]"#),
    ("document", "'[1]'", r#""[1]""#),
    ("documents", "array['2'::json]", r#"["2"]"#),
    ("point", "'(0.30000000000000004,2)'", r#""(0.30000000000000004,2)""#),
    ("float8", "0.1::float8 + 0.2::float8", "0.30000000000000004"),
    ("float4", "'-Infinity'", r#""-Infinity""#),
    ("numeric", "'NaN'", r#""NaN""#),
    ("numeric", "'Infinity'", r#""Infinity""#),
    (
        "numeric",
        "1234567890123456789012345678901234567890.10",
        "1234567890123456789012345678901234567890.10",
    ),
    ("int8", "-9223372036854775808", "-9223372036854775808"),
    ("int4[]", "'{{1,2},{3,null}}'", "[[1,2],[3,null]]"),
    ("bool", "true", "true"),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#),
    ("date", "'0044-03-15 BC'", r#""0044-03-15 BC""#),
    ("timestamptz", "'2027-01-02 12:00+02'", r#""2027-01-02T10:00:00+00:00""#),
    ("timestamp", "'infinity'", r#""infinity""#),
    ("daterange", "'[2027-01-02,)'", r#""[2027-01-02,)""#),
    ("interval", "'1 day 2 hours'", r#""P1DT2H""#),
    ("bytea", "'\\x00ff'", r#""\\x00ff""#),
    ("varchar(9)", "e'a\\n\"é'", r#""a\n\"é""#),
    ("char(3)", "'a'", r#""a  ""#),
    ("inet", "'10.0.0.1'", r#""10.0.0.1""#),
    ("mood", "'fine'", r#""fine""#),
    ("mood[]", "'{fine}'", r#"["fine"]"#),
    ("feeling", "'fine'", r#""fine""#),
    ("pair", "row(1, '{}')", r#""(1,{})""#),
    ("ltree", "'a.b'", r#""a.b""#),
    ("hstore", "'a=>1'", r#""\"a\"=>\"1\"""#),
];

fn images_do_not_depend_on_the_writer_or_the_path(form: Form) {
    let rig = Rig::new(form, "create extension ltree; create extension hstore", &[]);
    rig.execute(
        "create domain document as json; create domain documents as json[];
         create type mood as enum ('fine'); create domain feeling as mood;
         create type pair as (a int, b json)",
    );
    // A table each, so that no type gets by on the settings that another one needs.
    let mut resources = Vec::new();
    for (n, (kind, ..)) in VALUES.iter().enumerate() {
        rig.execute(&format!(
            "create table t{n:02} (id int primary key, v {kind}, s {kind}, x xml, p point)"
        ));
        resources.push(resource(&format!("t{n:02}"), &["id", "v", "!s"]));
    }
    rig.install(&resources).unwrap();
    let odd =
        "set timezone = 'Asia/Tokyo'; set datestyle = 'German'; set intervalstyle = 'sql_standard';
               set bytea_output = 'escape'; set extra_float_digits = -5;";
    let mut expected = Vec::new();
    for (n, (_, value, image)) in VALUES.iter().enumerate() {
        let insert = format!("insert into t{n:02} values (1, {value}, {value})");
        rig.execute(&format!(
            "{odd} insert into t{n:02} values (1); update t{n:02} set v = {value}, s = {value}"
        ));
        // TRUNCATE's image is put together at run time, and must cancel the generated one.
        rig.execute(&format!("{odd} truncate t{n:02}; reset timezone; reset datestyle; {insert}"));
        expected.push(format!(r#"create {{"id":1,"v":{image}}}"#));
    }
    assert_eq!(
        rig.value("select count(*) from changes.outbox where op = 'UPDATE'"),
        VALUES.len().to_string()
    );
    assert_eq!(rig.history(), expected);
}

fn values_that_are_equal_but_not_the_same_are_changes(form: Form) {
    let tables = "create extension citext; create table t (id citext primary key, n numeric, i interval, f float8);
        insert into t values ('a', 1.0, '1 day', 0), ('b', 1, '0', 0)";
    let rig = Rig::new(form, tables, &[resource("t", &["id", "n", "i", "f"])]);
    for change in ["n = 1.00", "i = '24 hours'", "f = '-0'", "id = 'A'"] {
        rig.execute(&format!("update t set {change} where id = 'a'"));
    }
    rig.history();
    let changes = "select operation || coalesce(nullif(changed, '[]'), '') from changes.history order by sequence";
    let mut changes = rig.column(changes);
    changes[3..].sort();
    assert_eq!(changes, [r#"update["n"]"#, r#"update["i"]"#, r#"update["f"]"#, "create", "delete"]);
}

diesel::table! {
    prices (id) {
        id -> Int8,
        amount -> Numeric,
    }
}

#[derive(Queryable, Resource)]
#[diesel(table_name = prices)]
#[events(crud)]
#[allow(dead_code)]
struct Price {
    id: i64,
    amount: bigdecimal::BigDecimal,
}

fn a_value_that_rust_cannot_hold_stops_only_its_record(form: Form) {
    let table = "create table prices (id int8 primary key, amount numeric not null)";
    let rig = Rig::new(form, table, &[Price::descriptor().clone()]);
    let amount = "1234567890123456789012345678901234567890.10";
    rig.execute(&format!("insert into prices values (1, 'NaN'), ({}, {amount})", i64::MAX));
    let events = rig.delivered::<Price>();
    let records: Vec<_> = events.iter().map(|data| &data["after"]).collect();
    assert_eq!(records, [&json!({ "id": i64::MAX.to_string(), "amount": amount })]);
    assert!(
        rig.value("select last_error from jobs.jobs where state = 'dead'").contains("`amount`")
    );
}

fn any_name_works(form: Form) {
    let long = "é".repeat(31);
    let tables = [
        format!("{long}a"),
        format!("{long}b"),
        "it's \"$$\" $body$ {changes}\\ %s\n".into(),
        "order".into(),
    ];
    let columns = [
        "key",
        "camelCase",
        "select",
        "a'b\"c\\",
        "$$ $body$ $1",
        "%I {key}\n",
        "größe",
        "new",
        "old",
        "o",
        "n",
        "r",
        "p",
        "oi",
        "total",
        "salt",
        "chain",
        "mode",
        "place",
        "tg_op",
        "found",
        "after",
        "final",
        "!size",
    ];
    let names: Vec<_> = columns.iter().map(|c| c.trim_start_matches('!')).collect();
    let definition: Vec<_> =
        names.iter().map(|c| format!("{} int default 1", quote::identifier(c))).collect();
    let create = |table: &String| {
        format!(
            "create table \"Odd $$\".{} ({}, primary key (key));",
            quote::identifier(table),
            definition.join(",")
        )
    };
    let in_schema =
        |table: &String| Descriptor { schema: Some("Odd $$".into()), ..resource(table, &columns) };
    let resources: Vec<_> = tables.iter().map(in_schema).collect();
    let schema =
        format!("create schema \"Odd $$\"; {}", tables.iter().map(create).collect::<String>());
    let rig = Rig::new(form, &schema, &resources);
    assert_eq!(rig.plan(&resources).differences, [""; 0]);
    for name in &tables {
        let table = format!("\"Odd $$\".{}", quote::identifier(name));
        rig.execute(&format!(
            "insert into {table} (key) values (1), (2), (3); truncate {table};
             insert into {table} (key) values (1), (2); update {table} set total = 2;
             delete from {table} where key = 2; update {table} set total = 1"
        ));
        let schemas = Default::default();
        let batch = protobase::__private::snapshot(
            &mut rig.connect(),
            &schemas,
            name,
            Some("x"),
            Some("[0]"),
            9,
        );
        assert_eq!(batch.unwrap().appended, 1);
    }
    assert_eq!(rig.value("select count(*) from changes.outbox where op = 'UPDATE'"), "12");
    let members: Vec<_> =
        names[..names.len() - 1].iter().map(|name| format!("{}:1", json!(name))).collect();
    assert_eq!(rig.history(), vec![format!("create {{{}}}", members.join(",")); 4]);
}

fn wide_rows_work(form: Form) {
    let columns: Vec<_> =
        (0..400).map(|n| format!("{}c{n}", if n % 4 == 3 { "!" } else { "" })).collect();
    let definition: Vec<_> = (0..400).map(|n| format!("c{n} int default 0")).collect();
    let table = format!(
        "create table t ({}, primary key (c0)); insert into t (c0) values (1), (2)",
        definition.join(",")
    );
    let rig =
        Rig::new(form, &table, &[resource("t", &Vec::from_iter(columns.iter().map(|c| &**c)))]);
    rig.execute("update t set c398 = 1, c399 = 1");
    let history = rig.history();
    assert_eq!(history.len(), 2);
    assert!(history[0].ends_with(r#""c398":1} ["c398","c399"]"#), "{}", history[0]);
}
