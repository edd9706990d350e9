//! Decides which migrations a database lacks.

use std::collections::BTreeSet;

use super::lock::Lock;
use super::state::Database;
use super::steps::{Planner, refusal};
use super::{drift, resolve, script};
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::store::Schemas;

/// What is lacking, and the migrations that supply it. Both are empty when all is up to date.
#[derive(Debug, Default)]
pub struct Plan {
    pub differences: Vec<String>,
    pub migrations: Vec<Migration>,
    /// Tables that lose their triggers to another that has taken their name, which needs consent.
    pub abandoned: Vec<String>,
}

/// An ordinary Diesel migration. Each must run in a transaction of its own.
#[derive(Debug)]
pub struct Migration {
    pub name: &'static str,
    pub up: String,
    pub down: String,
}

/// Plans the migrations from `database` to these resources.
///
/// With a project's `lock`, resources that it does not list belong to other projects and are left
/// alone, and what the project's migrations lack is written even if this database has it.
pub fn plan(
    schemas: &Schemas,
    resources: &[&Descriptor],
    database: &Database,
    lock: Option<&Lock>,
) -> Result<Plan> {
    let wanted = Lock::of(schemas, resources);
    let planner = Planner { schemas, database, lock, wanted: &wanted };
    let steps = planner.steps(resources)?;

    let mut plan = Plan { differences: drift::schema_drift(database, true), ..Plan::default() };
    if plan.differences.is_empty() && lock.is_some_and(|lock| lock.schemas != wanted.schemas) {
        plan.differences.push("protobase.lock does not list these schemas".into());
    }
    if !plan.differences.is_empty() {
        let installed_before = lock.is_some_and(|lock| *lock != Lock::default());
        plan.migrations = super::schemas::migrations(schemas, database, installed_before);
    }

    let scrub = schemas.render("\nselect {changes}.scrub();\n");
    let unscrubbed: Vec<_> = database
        .all_stored()
        .filter_map(|s| Some(format!("{}: {}", s.descriptor.name, drift::unscrubbed(s)?)))
        .collect();
    let hides = steps.iter().any(|step| step.hides) || !unscrubbed.is_empty();
    let hash_keys = schemas.render("\nselect {changes}.hash_keys();\n");
    let hashes = steps.iter().any(|step| step.refiling.hashes_up);
    if !steps.is_empty() {
        let tables: BTreeSet<_> = steps.iter().flat_map(|step| step.tables.clone()).collect();
        let tables = Vec::from_iter(tables);
        let ups: Vec<_> = steps.iter().map(|step| step.up.clone()).collect();
        let downs: Vec<_> = steps.iter().rev().filter_map(|step| step.down.clone()).collect();
        let refile_up = String::from_iter(steps.iter().map(|step| &*step.refiling.up));
        let refile_down = String::from_iter(steps.iter().map(|step| &*step.refiling.down));
        let reveals = steps.iter().any(|step| step.reveals);
        let hashes_down = steps.iter().any(|step| step.refiling.hashes_down);
        // Before the triggers, so that they are undone after them, when writers no longer wait.
        for (is_needed, name, work) in [
            (reveals, "protobase_scrub_on_revert", &scrub),
            (hashes_down, "protobase_key_hashes_on_revert", &hash_keys),
        ] {
            plan.migrations.extend(is_needed.then(|| Migration {
                name,
                up: "-- Only undoing this migration does anything.\nselect;\n".into(),
                down: format!("{}{work}", script::PREAMBLE),
            }));
        }
        // Another database may have had the migrations of two branches in another order.
        let in_case = |scrubbed_apart: bool, hashed_apart: bool| {
            let unless = |apart: bool, work| if apart { "" } else { work };
            [unless(scrubbed_apart, &scrub), unless(hashed_apart, &hash_keys)].concat()
        };
        plan.migrations.push(Migration {
            name: "protobase_triggers",
            up: script::locked(schemas, &refile_up, &tables, &ups) + &in_case(hides, hashes),
            down: if downs.is_empty() {
                script::KEEP.into()
            } else {
                script::locked(schemas, &refile_down, &tables, &downs)
                    + &in_case(reveals, hashes_down)
            },
        });
    }
    for step in &steps {
        plan.abandoned.extend(step.abandons.clone());
        plan.differences.extend(step.reasons.iter().map(|why| format!("{}: {why}", step.resource)));
    }

    // Apart from the triggers, so that writers are not kept waiting while it runs.
    if hides {
        plan.migrations.push(Migration {
            name: "protobase_scrub",
            up: format!("{}{scrub}", script::PREAMBLE),
            down: "-- The values are gone for good.\nselect;\n".into(),
        });
    }
    if hashes {
        plan.migrations.push(Migration {
            name: "protobase_key_hashes",
            up: format!("{}{hash_keys}", script::PREAMBLE),
            down: "-- The hashes go with the key.\nselect;\n".into(),
        });
    }
    plan.differences.extend(unscrubbed);
    Ok(plan)
}

/// The functions and triggers that capture one resource.
pub fn resource_sql(
    schemas: &Schemas,
    resource: &Descriptor,
    database: &Database,
) -> Result<String> {
    let capture = resolve::capture(resource, database).map_err(|why| refusal(resource, &why));
    Ok(script::generated(schemas, &capture.map_err(Error::Invalid)?))
}
