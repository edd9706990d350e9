//! Decides which migrations a database lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::lock::{Lock, essence};
use super::state::{Database, Stored};
use super::{drift, resolve, script};
use crate::capture::Capture;
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::store::Schemas;

/// What is lacking, and the migrations that supply it. Both are empty when all is up to date.
#[derive(Debug, Default)]
pub struct Plan {
    pub differences: Vec<String>,
    pub migrations: Vec<Migration>,
}

/// An ordinary Diesel migration. Each must run in a transaction of its own.
#[derive(Debug)]
pub struct Migration {
    pub name: &'static str,
    pub up: String,
    pub down: String,
}

/// One resource's part of a migration.
struct Step<'a> {
    resource: &'a str,
    reasons: Vec<String>,
    up: String,
    tables: Vec<String>,
    hides: bool,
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
        let (up, down) = (script::schemas_up(schemas), script::schemas_down(schemas, database));
        plan.migrations.push(Migration { name: "protobase_schemas", up, down });
    }

    let scrub = schemas.render("\nselect {changes}.scrub();\n");
    if !steps.is_empty() {
        let tables: BTreeSet<_> = steps.iter().flat_map(|step| step.tables.clone()).collect();
        let tables = Vec::from_iter(tables);
        let ups: Vec<_> = steps.iter().map(|step| step.up.clone()).collect();
        let undo = |step: &Step| script::restore(schemas, step.resource, database);
        let downs: Vec<_> = steps.iter().rev().map(undo).collect();
        // Another database may have had the migrations of two branches in another order.
        let in_case = if steps.iter().any(|step| step.hides) { "" } else { &scrub };
        plan.migrations.push(Migration {
            name: "protobase_triggers",
            up: script::locked(schemas, &tables, &ups) + in_case,
            down: script::locked(schemas, &tables, &downs) + &scrub,
        });
    }
    for step in &steps {
        plan.differences.extend(step.reasons.iter().map(|why| format!("{}: {why}", step.resource)));
    }

    let unscrubbed: Vec<_> = database
        .all_stored()
        .filter_map(|s| Some(format!("{}: {}", s.descriptor.name, drift::unscrubbed(s)?)))
        .collect();
    // Apart from the triggers, so that writers are not kept waiting while it runs.
    if steps.iter().any(|step| step.hides) || !unscrubbed.is_empty() {
        plan.migrations.push(Migration {
            name: "protobase_scrub",
            up: format!("{}{scrub}", script::PREAMBLE),
            down: "-- The values are gone for good.\nselect;\n".into(),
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

fn refusal(resource: &Descriptor, why: &str) -> String {
    format!("cannot capture `{}`: {why}", resource.name)
}

struct Planner<'a> {
    schemas: &'a Schemas,
    database: &'a Database,
    lock: Option<&'a Lock>,
    wanted: &'a Lock,
}

impl<'a> Planner<'a> {
    /// Retirements come first: a renamed resource takes over the names of the old one's triggers.
    fn steps(&self, resources: &[&'a Descriptor]) -> Result<Vec<Step<'a>>> {
        let mut steps = Vec::new();
        let mut refusals = Vec::new();
        let mut owners = BTreeMap::new();
        for stored in self.database.all_stored() {
            let name = &stored.descriptor.name;
            if self.wanted.resources.contains_key(name) {
                continue;
            }
            let resource = resources.iter().copied().find(|resource| &resource.name == name);
            if self.lock.is_none_or(|lock| lock.resources.contains_key(name)) || !stored.captured {
                steps.extend(self.retirement(stored, resource));
            } else {
                owners.insert(stored.capture.relation(), name);
            }
        }

        let mut captured: Vec<_> = resources.iter().filter(|r| r.needs_triggers()).collect();
        captured.sort_by_key(|resource| &resource.name);
        for pair in captured.windows(2).filter(|pair| pair[0].name == pair[1].name) {
            refusals.push(format!(
                "`{}` and `{}` are both the resource `{}`: keep the events and history on one, \
                 or rename one with #[resource(name = \"…\")]",
                pair[0].model, pair[1].model, pair[0].name
            ));
        }
        for resource in captured {
            let step = resolve::capture(resource, self.database).and_then(|capture| {
                match owners.insert(capture.relation(), &resource.name) {
                    Some(other) if *other != resource.name => Err(format!(
                        "the table `{}` is already captured as `{other}`, and a table has events \
                         or history for one resource: keep them on one model",
                        capture.table
                    )),
                    _ => self.installation(resource, &capture),
                }
            });
            match step {
                Ok(step) => steps.extend(step),
                Err(why) => refusals.push(refusal(resource, &why)),
            }
        }
        if refusals.is_empty() { Ok(steps) } else { Err(Error::Invalid(refusals.join("\n"))) }
    }

    fn is_unlocked(&self, name: &str) -> bool {
        self.lock.is_some_and(|lock| lock.resources.get(name) != self.wanted.resources.get(name))
    }

    fn retirement(&self, stored: &'a Stored, resource: Option<&Descriptor>) -> Option<Step<'a>> {
        let mut descriptor = stored.descriptor.clone();
        let mut reasons = Vec::new();
        // Its history and backlog stay, so a field can still become sensitive.
        for field in descriptor.fields.iter_mut().filter(|field| !field.sensitive) {
            if resource.and_then(|r| r.field_of(&field.column)).is_some_and(|now| now.sensitive) {
                (field.sensitive, field.default) = (true, None);
                reasons.push(format!("`{}` became sensitive", field.name));
            }
        }
        let hides = !reasons.is_empty();
        if stored.captured || self.is_unlocked(&descriptor.name) {
            reasons.push("it needs no triggers any more".into());
        }
        (!reasons.is_empty()).then(|| Step {
            resource: &stored.descriptor.name,
            reasons,
            up: script::retire(self.schemas, &descriptor, stored),
            tables: vec![stored.capture.relation()],
            hides,
        })
    }

    fn installation(
        &self,
        resource: &'a Descriptor,
        capture: &Capture,
    ) -> Result<Option<Step<'a>>, resolve::Refusal> {
        let descriptor = resolve::complete(resource, self.database)?;
        let stored = self.database.stored(&resource.name);
        let mut reasons = match stored.filter(|stored| stored.captured) {
            None => vec![format!("the table `{}` has no triggers for it", capture.table)],
            Some(stored) => self.reasons(&descriptor, capture, stored),
        };
        if reasons.is_empty() && self.is_unlocked(&resource.name) {
            reasons.push("protobase.lock does not list it as it is now".into());
        }
        let hides = stored.is_some_and(|stored| {
            descriptor.fields.iter().filter(|field| field.sensitive).any(|field| {
                let known = stored.descriptor.field_of(&field.column);
                !known.is_some_and(|k| k.sensitive && k.was == field.was)
            })
        });
        let tables = stored.map(|stored| &stored.capture).into_iter().chain([capture]);
        Ok((!reasons.is_empty()).then(|| Step {
            resource: &resource.name,
            reasons,
            up: script::install(self.schemas, &descriptor, capture),
            tables: tables.map(Capture::relation).collect(),
            hides,
        }))
    }

    fn reasons(&self, descriptor: &Descriptor, capture: &Capture, stored: &Stored) -> Vec<String> {
        let mut reasons = field_changes(descriptor, &stored.descriptor);
        reasons.extend(drift::damage(stored, self.database));
        reasons.extend(drift::uncovered(stored, self.database));
        if !reasons.is_empty() {
            return reasons;
        }
        if essence(descriptor) != essence(&stored.descriptor) {
            reasons.push("its declaration changed".into());
        } else if *capture != stored.capture
            || script::generated_fingerprint(self.schemas, capture) != stored.fingerprint
        {
            reasons.push("its triggers are out of date".into());
        }
        reasons
    }
}

fn field_changes(now: &Descriptor, stored: &Descriptor) -> Vec<String> {
    let mut gone: Vec<_> = stored.fields.iter().collect();
    let mut changes = Vec::new();
    for field in &now.fields {
        let earlier = resolve::earlier(field, now, stored);
        gone.retain(|old| Some(*old) != earlier);
        let change = match earlier {
            None => "is a new field",
            Some(old) if field.sensitive && !old.sensitive => "became sensitive",
            Some(old) if !field.sensitive && old.sensitive => "is no longer sensitive",
            Some(old) if field.column != old.column => "was renamed",
            Some(_) => continue,
        };
        changes.push(format!("`{}` {change}", field.name));
    }
    changes.extend(gone.iter().map(|field| format!("`{}` is no longer a field", field.name)));
    changes
}
