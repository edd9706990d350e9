//! Reads the database, in the same few queries however many resources there are.

use std::collections::HashMap;

use diesel::prelude::*;
use diesel::sql_types::{Array, Bool, Text};
use serde::de::DeserializeOwned;

use super::schemas::{Marker, Schema};
use super::state::Database;
use crate::capture;
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::store::{Schemas, WithRows, fill};

/// A query for our functions, each with a hash of what it does.
pub const SEALS: &str = include_str!("seals.sql");

const CATALOG: &str = "jsonb_build_object('marker', {marker}, 'resources', \
    (select coalesce(jsonb_object_agg(r.name, r), '{}') from {changes}.resources r))";

/// Reads what planning a migration for these resources needs.
pub fn inspect(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[&Descriptor],
) -> Result<Database> {
    capture::pinned(conn, |conn| {
        let mut database = read(conn, schemas, resources, true)?;
        evaluate_defaults(conn, &mut database, resources)?;
        Ok(database)
    })
}

/// The same without defaults and the text of functions, which only a migration needs.
pub fn inspect_briefly(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[&Descriptor],
) -> Result<Database> {
    capture::pinned(conn, |conn| read(conn, schemas, resources, false))
}

fn parse<T: DeserializeOwned>(json: String) -> Result<T> {
    serde_json::from_str(&json).map_err(|error| {
        Error::Stored(format!("the table of resources is damaged or too new: {error}"))
    })
}

fn read(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[&Descriptor],
    in_full: bool,
) -> Result<Database> {
    let (changes, jobs) = Schemas::installed(conn)?;
    let taken: Vec<String> = diesel::sql_query(
        "select to_json(array(select nspname from pg_catalog.pg_namespace \
         where nspname::text = any ($1)))::text",
    )
    .bind::<Array<Text>, _>([schemas.changes(), schemas.jobs()].as_slice())
    .rows::<Text>()
    .get_result(conn)
    .map(parse)??;
    check_name("schema", schemas.changes(), changes.as_deref(), &taken)?;
    check_name("jobs-schema", schemas.jobs(), jobs.as_deref(), &taken)?;

    let catalog = fill(CATALOG, &[("marker", &Schema::Changes.marker_query())]);
    let jobs_marker = Schema::Jobs.marker_query();
    let query = fill(
        include_str!("inspect.sql"),
        &[
            ("seals", SEALS),
            ("columns", capture::COLUMNS),
            ("catalog", if changes.is_some() { &catalog } else { "null" }),
            ("jobs_marker", if jobs.is_some() { &jobs_marker } else { "null" }),
        ],
    );
    let tables: Vec<_> = resources.iter().map(|resource| resource.table.as_str()).collect();
    let mut database: Database = diesel::sql_query(schemas.render(&query))
        .bind::<Array<Text>, _>(tables)
        .bind::<Bool, _>(in_full)
        .rows::<Text>()
        .get_result(conn)
        .map(parse)??;
    let changes = database.catalog.iter().map(|catalog| &catalog.marker);
    changes.chain(&database.jobs).try_for_each(Marker::check_format)?;
    find_misnamed(conn, schemas, &mut database)?;
    Ok(database)
}

/// Asks the function that the triggers go by, where it is installed.
fn find_misnamed(
    conn: &mut PgConnection,
    schemas: &Schemas,
    database: &mut Database,
) -> Result<()> {
    let with_secrets = database.all_stored().filter(|stored| !stored.capture.sensitive.is_empty());
    let listed = Vec::from_iter(with_secrets.filter_map(|stored| {
        let table = database.table_of(&stored.descriptor.name)?;
        Some([&stored.descriptor.name, &table.schema, &table.name])
    }));
    let needed = ["misnamed_columns", "noted_columns", "column_names"];
    let has = |name: &&str| database.shared_functions().any(|function| function.name == *name);
    if listed.is_empty() || !needed.iter().all(has) {
        return Ok(());
    }
    let mut found: HashMap<String, Vec<String>> =
        diesel::sql_query(schemas.render(include_str!("misnamed.sql")))
            .bind::<Text, _>(serde_json::json!(listed).to_string())
            .rows::<Text>()
            .get_result(conn)
            .map(parse)??;
    for (name, stored) in database.catalog.iter_mut().flat_map(|catalog| &mut catalog.resources) {
        stored.misnamed = found.remove(name).unwrap_or_default();
    }
    Ok(())
}

fn check_name(key: &str, wanted: &str, installed: Option<&str>, taken: &[String]) -> Result<()> {
    let place =
        "under [package.metadata.protobase] or [workspace.metadata.protobase] in Cargo.toml";
    match installed {
        Some(installed) if installed != wanted => Err(Error::Invalid(format!(
            "this database has Protobase's schema `{installed}` where `{wanted}` is configured, and \
             an installed schema cannot be renamed: set `{key} = \"{installed}\"` {place}"
        ))),
        None if taken.iter().any(|name| name == wanted) => Err(Error::Invalid(format!(
            "the database already has a schema named `{wanted}`, which is not Protobase's: \
             choose another name with `{key} = \"…\"` {place}"
        ))),
        _ => Ok(()),
    }
}

/// Turns the constant defaults of columns that stored changes may have no value of into image
/// values, and forgets the rest.
fn evaluate_defaults(
    conn: &mut PgConnection,
    database: &mut Database,
    resources: &[&Descriptor],
) -> Result<()> {
    let mut added = Vec::new();
    for resource in resources {
        let Some(stored) = database.predecessor(resource) else { continue };
        let fields = resource.visible().filter(|field| {
            let earlier = stored.descriptor.visible().find(|it| it.column == field.column);
            earlier.is_none_or(|earlier| earlier.nullable && !field.nullable)
        });
        added.extend(fields.map(|field| (&resource.table, &field.column)));
    }
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    for table in &mut database.tables {
        for found in &mut table.columns {
            let constant = found.constant.take();
            if let Some(sql) =
                constant.filter(|_| added.contains(&(&table.name, &found.column.name)))
            {
                values.push(capture::value(&found.column, &sql));
                columns.push(found);
            }
        }
    }
    let query = format!("select to_json(array[{}]::text[])::text", values.join(", "));
    let values: Vec<String> =
        diesel::sql_query(query).rows::<Text>().get_result(conn).map(parse)??;
    for (column, value) in columns.into_iter().zip(values) {
        column.constant = Some(value);
    }
    Ok(())
}
