//! How the database differs from what it should be: from its own catalog, and from a build.

use diesel::PgConnection;

use super::inspect::inspect_briefly;
use super::state::{self, Database, Stored, Table, is_sealed};
use super::{resolve, schemas};
use crate::capture::trigger::{TRUNCATE, Trigger};
use crate::capture::{Capture, Form, names};
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::store::Schemas;

/// Every way in which the database falls short of its own catalog, or of these resources.
///
/// Triggers that capture more than the resources need are no drift, so that an older build can run.
pub fn drift(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[&Descriptor],
) -> Result<Vec<String>> {
    let (mut grave, minor) =
        examine(&inspect_briefly(conn, schemas, resources)?, schemas, resources);
    grave.extend(minor);
    Ok(grave)
}

/// The startup check. It only logs the drift that an application can live with, and returns the
/// resources whose key their table does not keep unique.
pub fn check<'a>(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[&'a Descriptor],
) -> Result<Vec<&'a Descriptor>> {
    let database = inspect_briefly(conn, schemas, resources)?;
    let (grave, minor) = examine(&database, schemas, resources);
    for difference in minor {
        tracing::warn!("the database is not up to date: {difference}");
    }
    if !grave.is_empty() {
        return Err(Error::NotMigrated(grave));
    }
    let is_keyless = |it: &&Descriptor| {
        database
            .table(it.schema.as_deref(), &it.table)
            .is_some_and(|table| !table.is_unique(&it.key))
    };
    Ok(resources.iter().copied().filter(is_keyless).collect())
}

/// The check of a running worker. A newer build may have migrated since it started, so only damage
/// to its resources counts, and not how they differ from its own models.
pub fn watch(conn: &mut PgConnection, schemas: &Schemas, resources: &[&Descriptor]) -> Result<()> {
    let database = inspect_briefly(conn, schemas, &[])?;
    let mut found = schema_drift(&database, false);
    for stored in resources.iter().filter_map(|resource| database.stored(&resource.name)) {
        let name = &stored.descriptor.name;
        found.extend(damage(stored, &database).iter().map(|found| format!("{name}: {found}")));
    }
    if found.is_empty() { Ok(()) } else { Err(Error::NotMigrated(found)) }
}

/// What stops these resources from working, and what does not: a new partition, or the trouble of
/// another service's resource, must not keep an application from starting.
fn examine(
    database: &Database,
    schemas: &Schemas,
    resources: &[&Descriptor],
) -> (Vec<String>, Vec<String>) {
    let (mut grave, mut minor) = (schema_drift(database, false), Vec::new());
    if database.catalog.is_none() {
        return (grave, minor);
    }
    for resource in resources {
        let found = shortfall(resource, database);
        grave.extend(found.iter().map(|found| format!("{}: {found}", resource.name)));
    }
    for stored in database.all_stored() {
        let name = &stored.descriptor.name;
        let is_ours = resources.iter().any(|resource| &resource.name == name);
        let list = if is_ours { &mut grave } else { &mut minor };
        let found = damage(stored, database).into_iter().chain(unscrubbed(stored));
        list.extend(found.map(|found| format!("{name}: {found}")));
        minor.extend(uncovered(stored, database).map(|found| {
            format!("{name}: {found} (`select {}.cover_partitions()` adds it)", schemas.changes())
        }));
    }
    (grave, minor)
}

/// Unless `exactly`, functions that have since been upgraded will do.
pub fn schema_drift(database: &Database, exactly: bool) -> Vec<String> {
    let mut found = Vec::new();
    if !database.has_jobs() {
        found.push("the jobs schema is missing".into());
    }
    let Some(catalog) = &database.catalog else {
        found.push("the changes schema is missing".into());
        return found;
    };
    let editions = catalog.marker.editions().iter().rev();
    let mut accepted = editions.take(if exactly { 1 } else { usize::MAX });
    if let Some(difference) = schemas::table_drift(database) {
        found.push(difference.into());
    } else if !accepted.any(|installed| installed == schemas::edition()) {
        found.push("Protobase's functions are those of another version".into());
    } else if database.has_jobs() && !is_sealed(database.shared_functions(), catalog.marker.seal())
    {
        found.push("one of Protobase's functions was edited or dropped".into());
    }
    found
}

/// What a build needs and the catalog does not promise.
fn shortfall(resource: &Descriptor, database: &Database) -> Vec<String> {
    let stored = database.stored(&resource.name);
    let mut found = Vec::new();
    if resource.needs_triggers() && !stored.is_some_and(|stored| stored.captured) {
        return vec![format!("the table `{}` has no triggers for it", resource.table)];
    }
    let Some(Stored { descriptor: installed, capture, .. }) = stored else { return found };
    for field in &resource.fields {
        let captured = installed
            .field_of(&field.column)
            .or_else(|| installed.fields.iter().find(|other| other.was.contains(&field.column)));
        match captured {
            Some(captured) if field.sensitive && !captured.sensitive => {
                found.push(format!("`{}` is sensitive, but its values are captured", field.name));
            }
            Some(captured) if field.sensitive || !captured.sensitive => {}
            _ if resource.needs_triggers() => {
                found.push(format!("`{}` is not captured", field.name))
            }
            _ => {}
        }
    }
    if !resource.needs_triggers() {
        return found;
    }
    // A worker's role may have no such table on its search path, and needs none.
    let table = database.table(resource.schema.as_deref(), &resource.table);
    let schema = resource.schema.as_ref().or(table.map(|table| &table.schema));
    if resource.table != capture.table || schema.is_some_and(|schema| *schema != capture.schema) {
        let schema = schema.map(|schema| format!("{schema}.")).unwrap_or_default();
        found.push(format!(
            "its triggers are on `{}.{}`, but its table is `{schema}{}`",
            capture.schema, capture.table, resource.table
        ));
    }
    let lacks = |wanted: &Option<String>, has: &Option<String>| wanted.is_some() && wanted != has;
    let needs = [
        (resource.key != installed.key, "key"),
        (!resource.events.is_empty() && installed.events.is_empty(), "events"),
        (resource.history && !installed.history, "history"),
        (lacks(&resource.soft_delete, &installed.soft_delete), "soft delete field"),
        (lacks(&resource.tenant, &installed.tenant), "tenant field"),
        (resource.replica && !capture.replica, "`replica` option"),
        (resource.row_triggers && capture.form != Form::Rows, "`capture` option"),
    ];
    let unmet = needs.iter().filter(|(unmet, _)| *unmet);
    found.extend(unmet.map(|(_, what)| format!("the database does not know of its {what}")));
    found
}

/// What has happened to a resource's functions, triggers or table since they were migrated.
pub fn damage(stored: &Stored, database: &Database) -> Vec<String> {
    let capture = &stored.capture;
    let mut found = Vec::new();
    if !stored.captured {
        return found;
    }
    if !is_sealed(database.functions_of(&capture.resource), stored.seal.as_deref()) {
        found.push("its trigger function or its snapshot function was edited or dropped".into());
    }
    let Some(table) = database.table(Some(&capture.schema), &capture.table) else {
        found.push(format!(
            "the table `{}.{}` has no triggers for it, or was renamed or dropped",
            capture.schema, capture.table
        ));
        return found;
    };
    for column in capture.columns() {
        match table.column(&column.name) {
            None => found.push(format!("the column `{}` was renamed or dropped", column.name)),
            Some(now) if now.column.declared != column.declared => found.push(format!(
                "the column `{}` was retyped from {} to {}",
                column.name, column.declared, now.column.declared
            )),
            Some(_) => {}
        }
    }
    found.extend(stored.misnamed.iter().map(|column| misnamed(column)));
    for column in &capture.key {
        let now = table.column(&column.name).map(|now| &now.column);
        found.extend(now.and_then(|now| now.lost_labels(column).next()).map(|label| {
            format!("the label {label:?} of the key column `{}` was renamed", column.name)
        }));
    }
    let key: Vec<_> = capture.key.iter().map(|column| column.name.clone()).collect();
    found.extend(resolve::unfit(table, &key));
    if capture.form == Form::Statements && resolve::needs_row_triggers(table) {
        found.push(format!("`{}` now has a parent table, so it needs row triggers", table.name));
    }
    found.extend(trigger_damage(capture, table));
    found
}

pub fn misnamed(column: &str) -> String {
    format!("the column that is now named `{column}` was a sensitive column")
}

fn trigger_damage(capture: &Capture, table: &Table) -> Vec<String> {
    let function = Some(names::capture_function(&capture.resource));
    let wanted = capture.triggers();
    let own = (&table.name, &table.triggers, false);
    let partitions = table.partitions.iter().map(|p| (&p.name, &p.triggers, true));
    let mut found = Vec::new();
    for (place, triggers, is_partition) in [own].into_iter().chain(partitions) {
        let mut report = |name: &str, fault: &str| {
            found.push(format!("the trigger `{name}` on `{place}` {fault}"));
        };
        let ours: Vec<_> = triggers.iter().filter(|t| t.function == function).collect();
        for trigger in &wanted {
            match ours.iter().find(|installed| installed.name == trigger.name) {
                None if is_partition && !trigger.is_for_rows() => {}
                None => report(&trigger.name, "is missing"),
                Some(installed) if !is_as(installed, trigger) => {
                    report(&trigger.name, "was edited")
                }
                Some(installed) if installed.enabled == 'A' => {}
                Some(installed) if installed.enabled == 'O' && !capture.replica => {}
                Some(_) => report(&trigger.name, "is disabled"),
            }
        }
        for extra in ours.iter().filter(|t| wanted.iter().all(|trigger| trigger.name != t.name)) {
            report(&extra.name, "should not be there");
        }
    }
    found
}

fn is_as(installed: &state::Trigger, wanted: &Trigger) -> bool {
    installed.kind == wanted.kind
        && !installed.restricted
        && installed.old_table.as_deref() == wanted.old_table
        && installed.new_table.as_deref() == wanted.new_table
}

/// PostgreSQL gives a new partition the row triggers, but not the one for TRUNCATE.
pub fn uncovered(stored: &Stored, database: &Database) -> Option<String> {
    let capture = &stored.capture;
    let table =
        database.table(Some(&capture.schema), &capture.table).filter(|_| stored.captured)?;
    let function = Some(names::capture_function(&capture.resource));
    let covers = |t: &state::Trigger| t.function == function && t.kind & TRUNCATE != 0;
    let mut lacking = table.partitions.iter().filter(|p| !p.triggers.iter().any(covers));
    let first = &lacking.next()?.name;
    Some(match lacking.count() {
        0 => format!("the partition `{first}` lacks its TRUNCATE trigger"),
        more => format!("the partition `{first}` lacks its TRUNCATE trigger, as do {more} more"),
    })
}

pub fn unscrubbed(stored: &Stored) -> Option<String> {
    let columns = stored.unscrubbed.join("`, `");
    (!columns.is_empty()).then(|| format!("stored values of `{columns}` are yet to be scrubbed"))
}
