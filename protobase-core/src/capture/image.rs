//! Expressions over a row: its image, key and digests. `reading()` in `functions.sql` must give the
//! same bytes for a table that it meets at run time.

use super::{Capture, Column};
use crate::store::{Schemas, quote};

/// The writer's settings that can change an image, and the values that images are made under.
pub const SETTINGS: [(&str, &str); 6] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "iso_8601"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("lc_monetary", "C"),
];

/// PostgreSQL's limit on the arguments of a function.
const MOST_ARGUMENTS: usize = 100;

/// The `set` clauses that these columns need. Each costs time on every call, so no more than those.
pub fn settings(capture: &Capture) -> String {
    let needed = |setting: &str| {
        capture.visible.iter().any(|column| depends_on(column, setting, false))
            || capture.sensitive.iter().any(|column| depends_on(column, setting, true))
    };
    let needed = SETTINGS.iter().filter(|(setting, _)| needed(setting));
    needed.map(|(setting, value)| format!("\nset {setting} = '{value}'")).collect()
}

/// The `set` clauses for a function that makes image values of any type.
pub fn all_settings() -> String {
    SETTINGS.map(|(setting, value)| format!("set {setting} = '{value}'")).join(" ")
}

fn depends_on(column: &Column, setting: &str, as_text: bool) -> bool {
    let Some(base) = column.base.as_deref() else { return true };
    let is_time = matches!(base, "date" | "timestamp" | "timestamptz");
    let is_period = base.ends_with("range") && (base.starts_with("ts") || base.starts_with("date"));
    match setting {
        "TimeZone" => base == "timestamptz" || base.starts_with("tstz"),
        // JSON has its own format for times.
        "DateStyle" => is_period || (is_time && as_text),
        "IntervalStyle" => base == "interval",
        "bytea_output" => base == "bytea",
        "lc_monetary" => base == "money",
        _ => matches!(
            base,
            "float4" | "float8" | "point" | "line" | "lseg" | "box" | "path" | "polygon" | "circle"
        ),
    }
}

/// The image value of `expression`, which has the column's type, as text.
pub fn value(column: &Column, expression: &str) -> String {
    format!("coalesce(to_json({expression}{})::text, 'null')", cast(column))
}

fn cast(column: &Column) -> &'static str {
    match column {
        Column { as_text: false, .. } => "",
        Column { array: true, .. } => "::text[]",
        _ => "::text",
    }
}

/// The record that `row_to_json` makes the image of `row` from, and its item for the `from` list.
/// PostgreSQL sets up each call anew for every write, so one for the row beats one per column.
pub fn image(capture: &Capture, row: &str) -> (String, String) {
    let item = |column: &Column| format!("{}{}", column.of(row), cast(column));
    let items: Vec<_> = capture.visible.iter().map(item).collect();
    let source = format!("lateral (select {}) {row}_image", items.join(", "));
    (format!("{row}_image.*"), source)
}

pub fn key(key: &[Column], row: &str) -> String {
    enclose('[', key.iter().map(|column| (String::new(), key_part(column, row))), "]")
}

fn key_part(column: &Column, row: &str) -> String {
    match column.scalar() {
        Some("int2" | "int4" | "int8") => column.of(row),
        _ => value(column, &column.of(row)),
    }
}

/// The key that a write is filed under. Renaming an enum's label replans nothing, and the record
/// must keep its key until a migration files its earlier changes under the new label.
pub fn filed_key(key: &[Column], row: &str, schemas: &Schemas) -> String {
    let part = |column: &Column| {
        if column.scalar() != Some("enum") {
            return key_part(column, row);
        }
        let labels = Vec::from_iter(column.labels.iter().map(|label| quote::literal(label)));
        let (x, labels) = (column.of(row), format!("array[{}]::text[]", labels.join(", ")));
        let former = schemas.render("{changes}.former_label");
        format!(
            "to_json(case when {x}::text = any ({labels}) then {x}::text \
             else {former}({x}::text, pg_typeof({x}), {labels}) end)::text"
        )
    };
    enclose('[', key.iter().map(|column| (String::new(), part(column))), "]")
}

/// Each digest covers the salt, key and column, so no two can be compared to learn about a value.
pub fn digests(capture: &Capture, row: &str, key: &str) -> String {
    if capture.sensitive.is_empty() {
        return "null::text".into();
    }
    let members = capture.sensitive.iter().enumerate().map(|(index, column)| {
        let name = quote::literal(&column.name);
        let input = format!("concat(salt, {key}, {name}, '=' || {}::text)", column.of(row));
        let closing = if index + 1 < capture.sensitive.len() { " || '\"'" } else { "" };
        // Converting to SQL_ASCII takes the bytes as they are, so it cannot fail.
        let digest = format!("encode(sha256(convert_to({input}, 'SQL_ASCII')), 'base64'){closing}");
        (format!("{}\"", member(column)), digest)
    });
    enclose('{', members, "\"}")
}

/// True at least whenever the two image values differ, which `<>` is not: 1.0 equals 1.00.
pub fn differs(column: &Column, old: &str, new: &str) -> String {
    let (a, b) = (column.of(old), column.of(new));
    match column.scalar() {
        Some(
            "int2" | "int4" | "int8" | "bool" | "uuid" | "bytea" | "date" | "time" | "timestamp"
            | "timestamptz" | "enum",
        ) => format!("{a} is distinct from {b}"),
        Some("text" | "varchar") => {
            format!("{a} is distinct from {b} collate \"C\"")
        }
        Some("numeric") => format!("({a}, scale({a})) is distinct from ({b}, scale({b}))"),
        _ => format!("record_image_ne(row({a}), row({b}))"),
    }
}

/// Always true, and gone by the time the query runs. But it only parses while every column has
/// the name and exactly the type that the expressions above were written for, and
/// can only be planned while no sensitive column has taken the name of a visible one.
pub fn guard(capture: &Capture, row: &str, schemas: &Schemas) -> String {
    let checks = capture.columns().map(|column| {
        let (x, declared) = (column.of(row), column.declared.sql());
        if column.array && !column.domain {
            format!("array[{x}] = null::{declared} and {x}[1] is null")
        } else {
            format!("array_fill({x}, null) = null::{declared}[]")
        }
    });
    // The table as a constant makes PostgreSQL plan again, and so check again, whenever it is altered.
    let first = if capture.sensitive.is_empty() {
        "true".into()
    } else {
        let [table, resource] =
            [&capture.relation(), &capture.resource].map(|it| quote::literal(it));
        format!("{}({table}::regclass, {resource})", schemas.render("{changes}.check_secrecy"))
    };
    format!("({first}\n    or {})", checks.collect::<Vec<_>>().join("\n    or "))
}

fn member(column: &Column) -> String {
    format!("{}:", serde_json::Value::from(column.name.as_str()))
}

/// One `concat`, since a chain of `||` would copy a wide row once per column.
fn enclose(open: char, parts: impl Iterator<Item = (String, String)>, close: &str) -> String {
    let mut arguments = Vec::new();
    for (label, expression) in parts {
        let separator = if arguments.is_empty() { open } else { ',' };
        arguments.push(format!("{}, {expression}", quote::literal(&format!("{separator}{label}"))));
    }
    let lines = if arguments.len() > 1 { "\n    " } else { "" };
    arguments.push(quote::literal(close));
    let call = |arguments: &[String]| {
        let separator = if lines.is_empty() { ", " } else { ",\n    " };
        format!("concat({lines}{})", arguments.join(separator))
    };
    match &arguments.chunks(MOST_ARGUMENTS / 2).map(call).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => call(several),
    }
}
