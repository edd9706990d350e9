//! Reading a resource's existing rows into the outbox, for a backfill.

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};

use super::function::{DATABASE_ROLE, indent};
use super::{Capture, Column, fill, image, key, names};
use crate::error::Result;
use crate::store::{Schemas, quote};

pub(super) const TEMPLATE: &str = include_str!("snapshot.sql");

/// The function's argument types.
pub const ARGUMENTS: &str = "text, bigint, text";

/// What one call of [`snapshot`] did.
#[derive(Debug, Clone, PartialEq, Eq, QueryableByName)]
pub struct Batch {
    #[diesel(sql_type = BigInt)]
    pub appended: i64,
    /// The key to go on after. `None` once the table is done, which a short batch does not prove.
    #[diesel(sql_type = Nullable<Text>)]
    pub last: Option<String>,
}

/// Appends SNAPSHOT rows for the next `size` records after the key `after`, for one subscription or,
/// without an audience, for history. A subscription to one tenant gets only that tenant's.
/// The records stay locked until the transaction ends.
pub fn snapshot(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resource: &str,
    audience: Option<&str>,
    after: Option<&str>,
    size: i64,
) -> Result<Batch> {
    super::stored::load(conn, schemas, resource)?;
    let function = names::qualified(schemas, &names::snapshot_function(resource));
    Ok(diesel::sql_query(format!("select appended, last from {function}($1, $2, $3)"))
        .bind::<Nullable<Text>, _>(after)
        .bind::<BigInt, _>(size)
        .bind::<Nullable<Text>, _>(audience)
        .get_result(conn)?)
}

pub(super) fn render(capture: &Capture, schemas: &Schemas) -> String {
    let key_columns = |order: &str| {
        capture.key.iter().map(|c| format!("{}{order}", c.of("r"))).collect::<Vec<_>>().join(", ")
    };
    let resource = quote::literal(&capture.resource);
    let beyond_previous = compare(&capture.key, ">", "previous");
    let up_to_final = compare(&capture.key, "<=", "final");
    let (image, source) = image::image(capture, "r");
    // The lock makes the outbox's order that of concurrent commits to the same record.
    let append = |range: &str| {
        let sql = format!(
            "{} (database_role, resource, op, audience, key, new)\n\
             select {DATABASE_ROLE}, {resource}, 'SNAPSHOT', audience,\n    {}, row_to_json({image})::text\n\
             from (select * from {} r where {range} order by {} for share) r,\n    {source}\n\
             where tenant is null or row_to_json({image}) ->> tenant_column = tenant;",
            schemas.render("insert into {changes}.outbox"),
            indent(&image::key(&capture.key, "r"), 4),
            capture.relation(),
            key_columns(""),
        );
        indent(&sql, 8)
    };
    let body = fill(
        &schemas.render(TEMPLATE),
        &[
            ("relation", &capture.relation()),
            ("guard", &indent(&image::guard(capture, "r", schemas), 4)),
            ("resource", &resource),
            ("capture", &quote::literal(&serde_json::json!(capture).to_string())),
            ("key_columns", &key_columns("")),
            ("ascending", &key_columns("")),
            ("descending", &key_columns(" desc")),
            ("parse_after", &indent(&key::parse(&capture.key, "after"), 8)),
            ("beyond_previous", &beyond_previous),
            ("final_key", &image::key(&capture.key, "final")),
            ("append_first", &append(&up_to_final)),
            ("append_next", &append(&format!("{beyond_previous} and {up_to_final}"))),
        ],
    );
    // Without row security, a hidden row is an error rather than a gap.
    format!(
        "create or replace function {}(\n    \
             after text, size bigint, audience text, out appended bigint, out last text)\n\
         language plpgsql security definer set search_path = pg_catalog, pg_temp\n\
         set jit = off set row_security = off set plan_cache_mode = force_custom_plan{}\nas {};\n",
        names::qualified(schemas, &names::snapshot_function(&capture.resource)),
        image::settings(capture),
        quote::body(&body),
    )
}

/// Compares the key of `r` with that of `bound`, in the order of `order by`.
fn compare(key: &[Column], operator: &str, bound: &str) -> String {
    let is_foreign = |column: &Column| column.base.is_none() && !column.array;
    if !key.iter().any(is_foreign) {
        let row = |row| key.iter().map(|c| c.of(row)).collect::<Vec<_>>().join(", ");
        return format!("({}) {operator} ({})", row("r"), row(bound));
    }
    // An extension's operators are not on the search path, and a row comparison names only one.
    let test = |column: &Column, operator: &str| {
        let schema = if is_foreign(column) { &column.base_schema } else { "pg_catalog" };
        let schema = quote::identifier(schema);
        format!("{} operator({schema}.{operator}) {}", column.of("r"), column.of(bound))
    };
    let strict = &operator[..1];
    let tests = key.iter().rev().fold(None, |later, column| match later {
        None => Some(test(column, operator)),
        Some(later) => {
            let loose = test(column, &format!("{strict}="));
            Some(format!("{loose} and ({} or {later})", test(column, strict)))
        }
    });
    tests.unwrap_or_default()
}
