//! The package's build script. Filters are compiled, so random ones must be written before the
//! suite is built: this writes each beside SQL that means the same. `FILTER_SEED` gives others.

mod columns;

use std::{env, fs, path::Path};

use columns::{COLUMNS, Column, NOW, REQUIRED};
use fastrand::Rng;

const FILTERS: usize = 250;

/// Two spellings of one condition. The SQL is never null.
struct Condition {
    filter: String,
    sql: String,
}

fn main() {
    println!("cargo::rerun-if-changed=suite/filters/columns.rs");
    println!("cargo::rerun-if-env-changed=FILTER_SEED");
    let seed =
        env::var("FILTER_SEED").map_or(1, |seed| seed.parse().expect("FILTER_SEED is a number"));
    let mut random = Rng::with_seed(seed);
    let mut list = String::from("&[\n");
    for number in 0..FILTERS {
        let Condition { filter, sql } = tree(&mut random, number % 4);
        list += &format!("(filter!(Item, {filter:?}), {sql:?}),\n");
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("filters.rs"), list + "]").unwrap();
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn tree(random: &mut Rng, depth: usize) -> Condition {
    if depth == 0 || random.u8(..4) == 0 {
        let column = &COLUMNS[random.usize(..COLUMNS.len())];
        return leaf(random, column);
    }
    let (a, b) = (tree(random, depth - 1), tree(random, depth - 1));
    let (word, sql) = pick(
        random,
        &[(" AND ", "and"), (" and ", "and"), (" ", "and"), (" OR ", "or"), (" or ", "or")],
    );
    let (not, sql_not) = pick(random, &[("", ""), ("", ""), ("NOT ", "not "), ("-", "not ")]);
    Condition {
        filter: format!("({not}({}){word}({}))", a.filter, b.filter),
        sql: format!("({sql_not}{} {sql} {})", a.sql, b.sql),
    }
}

fn condition(filter: String, sql: String) -> Condition {
    Condition { filter, sql: format!("coalesce({sql}, false)") }
}

fn leaf(random: &mut Rng, column: &Column) -> Condition {
    let name = column.name;
    match (name, random.u8(..10)) {
        ("meta", _) => json(random),
        ("tags", 0..3) => condition("tags:*".into(), "cardinality(tags) > 0".into()),
        ("tags", _) => {
            let tag = pick(random, &["a", "A", "b", "a*b"]);
            condition(format!("tags:'{tag}'"), format!("'{tag}' = any(tags)"))
        }
        (_, 0) if !REQUIRED.contains(&name) => {
            let (filter, is) = pick(
                random,
                &[
                    ("isNull(_)", "is"),
                    ("_ = null", "is"),
                    ("_ != null", "is not"),
                    ("_:*", "is not"),
                ],
            );
            condition(filter.replace('_', name), format!("{name} {is} null"))
        }
        (_, 1) => {
            let ((a, a_sql), (b, b_sql)) = (literal(random, column), literal(random, column));
            condition(format!("in({name}, {a}, {b})"), format!("{name} in ({a_sql}, {b_sql})"))
        }
        ("active", 2..6) => condition(name.into(), name.into()),
        ("name" | "code", 2..5) => {
            let pattern = pick(random, &["*", "a*", "*b", "*b*", "a*a", "ab*ba", "*a*b*"]);
            condition(
                format!("{name} = '{pattern}'"),
                format!("{name} like '{}'", pattern.replace('*', "%")),
            )
        }
        ("name" | "code", 5) => {
            let pattern = pick(random, &["^a", "b+a$", "^.$", "a\\*", "(?i)^a$"]);
            condition(format!("regex({name}, '{pattern}')"), format!("{name} ~ '{pattern}'"))
        }
        ("name" | "code", 6) => other_field(random, column, &["name", "code"]),
        ("count" | "big" | "price" | "ratio", 2..5) => {
            other_field(random, column, &["count", "big", "price", "ratio"])
        }
        ("day" | "seen", 2..4) => other_field(random, column, &["day", "seen"]),
        ("day" | "seen", 4..7) => {
            let (offset, sql) = pick(
                random,
                &[("", "0"), (" - 7d", "-168h"), ("+12h", "12h"), (" - 1d + 12h", "-12h")],
            );
            comparison(
                random,
                column,
                (format!("now(){offset}"), format!("timestamptz '{NOW}' + interval '{sql}'")),
            )
        }
        _ => {
            let literal = literal(random, column);
            comparison(random, column, literal)
        }
    }
}

fn other_field(random: &mut Rng, column: &Column, names: &[&str]) -> Condition {
    let other = pick(random, names);
    comparison(random, column, (other.into(), other.into()))
}

fn comparison(random: &mut Rng, column: &Column, (value, sql): (String, String)) -> Condition {
    let unordered = ["active", "size", "host"].contains(&column.name);
    let operator =
        pick(random, &["=", "!=", "<", "<=", ">", ">="][..if unordered { 2 } else { 6 }]);
    let name = column.name.to_owned();
    let mut sides = [(name.clone(), name), (value, sql)];
    if random.u8(..5) == 0 {
        sides.reverse();
    }
    let [(left, left_sql), (right, right_sql)] = sides;
    let sql = match operator {
        "!=" => format!("not coalesce({left_sql} = {right_sql}, false)"),
        _ => format!("{left_sql} {operator} {right_sql}"),
    };
    condition(format!("{left} {operator} {right}"), sql)
}

/// In the filter's spelling, and in SQL's.
fn literal(random: &mut Rng, column: &Column) -> (String, String) {
    let unwritable = ["NaN", "Infinity", "1 month"];
    let values: Vec<&str> =
        column.values.iter().copied().filter(|value| !unwritable.contains(value)).collect();
    let value = pick(random, &values);
    let filter = match (column.name, value) {
        ("level", "5") => "'high'".into(),
        ("count" | "big" | "price" | "ratio" | "active" | "level" | "takes", _) => value.into(),
        _ => {
            let quote = pick(random, &["'", "\""]);
            let escaped = value
                .replace('\\', "\\\\")
                .replace('*', "\\*")
                .replace(quote, &format!("\\{quote}"));
            format!("{quote}{escaped}{quote}")
        }
    };
    (filter, format!("('{}'::{})", value.replace('\'', "''"), column.sql_type))
}

fn json(random: &mut Rng) -> Condition {
    let (filter, sql) = pick(
        random,
        &[
            ("meta:'a'", "meta ? 'a'"),
            ("meta:'b'", "meta ? 'b'"),
            ("meta:*", "meta != 'null'"),
            ("meta.b:*", "meta -> 'b' != 'null'"),
            ("meta.b = null", "meta ->> 'b' is null"),
            ("meta.a = 1.0", "meta -> 'a' = '1'"),
            ("meta.a = '1'", "meta -> 'a' = '\"1\"'"),
            ("meta.a > 1", "jsonb_typeof(meta -> 'a') = 'number' and meta -> 'a' > '1'"),
            ("meta.a.'b' = 'a*'", "meta #>> '{a,b}' like 'a%'"),
            ("meta.a.b = name", "meta #>> '{a,b}' = name"),
        ],
    );
    condition(filter.into(), sql.into())
}
