//! The text of resources' migrations. Each `up` is right whatever of it is already there, so the one that
//! repairs one database also runs on all the others.

use serde_json::json;

use super::inspect::SEALS;
use super::state::{Database, Function, Stored};
use crate::capture::{self, Capture, Column, names, snapshot, sql_fingerprint};
use crate::resource::Descriptor;
use crate::store::{Schemas, fill, quote};

/// Waiting for a lock is only of use to a transaction that then sees what it waited for.
pub const PREAMBLE: &str = "set transaction isolation level read committed;\n";

/// The way down from a repair.
pub const KEEP: &str =
    "-- The migration repaired what an earlier one installs, so that stays.\nselect;\n";

pub const REVOKE: &str = include_str!("revoke.sql");

/// The functions that resources' migrations call, as a template for [`Schemas::render`].
pub fn shared_functions() -> String {
    let files = [
        include_str!("functions.sql"),
        include_str!("refile/keys.sql"),
        include_str!("refile/rows.sql"),
        include_str!("refile/refile.sql"),
        include_str!("register.sql"),
        include_str!("scrub.sql"),
    ];
    fill(&files.join("\n"), &[("seals", SEALS.trim_end()), ("settings", &capture::all_settings())])
}

/// Wraps the changes to resources in the locks that they need. What comes `first` needs none.
pub fn locked(schemas: &Schemas, first: &str, tables: &[String], steps: &[String]) -> String {
    let start = schemas.render("set local lock_timeout = '5s';\nselect {changes}.pause_writers");
    let end = schemas.render(&format!("select {{changes}}.cover_partitions();\n\n{REVOKE}"));
    let tables = array(tables.iter());
    format!("{PREAMBLE}{first}{start}(variadic {tables});\n\n{}\n{end}", steps.join("\n"))
}

/// Files what is stored of the table of the resource `stored` under the key of `capture`.
pub fn refile(
    schemas: &Schemas,
    stored: &str,
    descriptor: &Descriptor,
    capture: &Capture,
) -> String {
    let call = "select {changes}.refile(origin, {changes}.with_known_names(\n    {descriptor}),\n    \
        {capture},\n    last => false)\nfrom {changes}.resources where name = {stored};\n\n";
    let [descriptor, capture] =
        [json!(descriptor), json!(capture)].map(|json| quote::literal(&json.to_string()));
    let values =
        [("descriptor", &*descriptor), ("capture", &capture), ("stored", &quote::literal(stored))];
    fill(&schemas.render(call), &values)
}

/// What the catalog keeps to tell whether a resource's SQL is still what this build would write.
pub fn generated_fingerprint(schemas: &Schemas, capture: &Capture) -> String {
    sql_fingerprint(&generated(schemas, capture))
}

/// A resource's functions and triggers.
pub fn generated(schemas: &Schemas, capture: &Capture) -> String {
    format!("{}\n{}", capture.functions(schemas), triggers(schemas, capture, &capture.relation()))
}

/// `continues` names the resource that the table was last captured as.
pub fn install(
    schemas: &Schemas,
    descriptor: &Descriptor,
    capture: &Capture,
    continues: Option<&str>,
) -> String {
    let generated = generated(schemas, capture);
    let standing = Standing::Captured { continues };
    let registration =
        register(schemas, descriptor, capture, &sql_fingerprint(&generated), standing);
    format!("{}{generated}{registration}", admit(schemas, descriptor, capture))
}

fn admit(schemas: &Schemas, descriptor: &Descriptor, capture: &Capture) -> String {
    let handler = names::capture_function(&capture.resource);
    let texts = [&capture.resource, &handler, &capture.schema, &capture.table];
    let names = |columns: &[Column]| array(columns.iter().map(|column| &column.name));
    format!(
        "{}({}, by_search_path => {},\n    visible => {}, sensitive => {});\n\n",
        schemas.render("select {changes}.admit"),
        texts.map(|text| quote::literal(text)).join(", "),
        descriptor.schema.is_none(),
        names(&capture.visible),
        names(&capture.sensitive),
    )
}

/// Drops the triggers. The row stays, since history and the backlog do.
pub fn retire(
    schemas: &Schemas,
    descriptor: &Descriptor,
    capture: &Capture,
    fingerprint: &str,
) -> String {
    let registration = register(schemas, descriptor, capture, fingerprint, Standing::Retired);
    format!("{}{registration}", drop_functions(schemas, &descriptor.name))
}

/// Puts a resource back as `stored`, with the functions that it has in `database`.
pub fn restore(schemas: &Schemas, stored: &Stored, database: &Database, continues: &str) -> String {
    let resource = &stored.descriptor.name;
    if !stored.captured {
        return retire(schemas, &stored.descriptor, &stored.capture, &stored.fingerprint);
    }
    let mut sql = match database.functions_of(resource).count() {
        2 => definitions(database.functions_of(resource)),
        _ => stored.capture.functions(schemas),
    };
    // An earlier migration may have renamed or dropped the table, and is undone after this one.
    let Capture { schema, table, .. } = &stored.capture;
    if let Some(table) = database.table_of(resource).or(database.table(Some(schema), table)) {
        let relation = [&table.schema, &table.name].map(|name| quote::identifier(name)).join(".");
        sql += &triggers(schemas, &stored.capture, &relation);
    }
    let standing = Standing::Captured { continues: Some(continues) };
    sql + &register(schemas, &stored.descriptor, &stored.capture, &stored.fingerprint, standing)
}

fn triggers(schemas: &Schemas, capture: &Capture, relation: &str) -> String {
    let triggers = capture.triggers();
    let mut sql = format!(
        "{}({}, {},\n    {});\n",
        schemas.render("select {changes}.drop_triggers"),
        quote::literal(&names::capture_function(&capture.resource)),
        quote::literal(relation),
        array(triggers.iter().map(|trigger| &trigger.name)),
    );
    sql.extend(triggers.iter().map(|trigger| trigger.create(capture, relation, schemas)));
    sql
}

enum Standing<'a> {
    Captured { continues: Option<&'a str> },
    Retired,
}

fn register(
    schemas: &Schemas,
    descriptor: &Descriptor,
    capture: &Capture,
    fingerprint: &str,
    standing: Standing<'_>,
) -> String {
    let name = &descriptor.name;
    let functions = [names::capture_function(name), names::snapshot_function(name)];
    let (functions, continues) = match standing {
        Standing::Captured { continues } => (&functions[..], continues),
        Standing::Retired => (&[][..], None),
    };
    format!(
        "{}(\n    {},\n    {},\n    {}, {}, {});\n",
        schemas.render("select {changes}.register"),
        quote::literal(&json!(descriptor).to_string()),
        quote::literal(&json!(capture).to_string()),
        quote::literal(fingerprint),
        array(functions.iter()),
        continues.map_or("null".into(), quote::literal),
    )
}

/// Cascading finds the triggers under whatever name their table now has.
fn drop_functions(schemas: &Schemas, resource: &str) -> String {
    format!(
        "drop function if exists {}() cascade;\ndrop function if exists {}({});\n",
        names::qualified(schemas, &names::capture_function(resource)),
        names::qualified(schemas, &names::snapshot_function(resource)),
        snapshot::ARGUMENTS,
    )
}

pub fn definitions<'a>(functions: impl Iterator<Item = &'a Function>) -> String {
    functions.map(|function| format!("{};\n\n", function.definition.trim_end())).collect()
}

pub fn array<'a>(items: impl Iterator<Item = &'a String>) -> String {
    format!("array[{}]::text[]", items.map(|i| quote::literal(i)).collect::<Vec<_>>().join(", "))
}
