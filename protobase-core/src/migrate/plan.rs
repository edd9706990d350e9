//! Decides which migrations a database lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::lock::{Lock, essence};
use super::state::{Database, Stored};
use super::{drift, lineage, resolve, script};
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
    /// `None` for a repair: what it installs belongs to an earlier migration.
    down: Option<String>,
    tables: Vec<String>,
    hides: bool,
    /// Whether undoing it makes a field sensitive.
    reveals: bool,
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
        let up = script::schemas_up(schemas);
        let down = script::schemas_down(schemas, database, installed_before);
        plan.migrations.push(Migration { name: "protobase_schemas", up, down });
    }

    let scrub = schemas.render("\nselect {changes}.scrub();\n");
    let unscrubbed: Vec<_> = database
        .all_stored()
        .filter_map(|s| Some(format!("{}: {}", s.descriptor.name, drift::unscrubbed(s)?)))
        .collect();
    let hides = steps.iter().any(|step| step.hides) || !unscrubbed.is_empty();
    if !steps.is_empty() {
        let tables: BTreeSet<_> = steps.iter().flat_map(|step| step.tables.clone()).collect();
        let tables = Vec::from_iter(tables);
        let ups: Vec<_> = steps.iter().map(|step| step.up.clone()).collect();
        let downs: Vec<_> = steps.iter().rev().filter_map(|step| step.down.clone()).collect();
        let reveals = steps.iter().any(|step| step.reveals);
        // Before the triggers, so that it is undone after them, when writers no longer wait.
        if reveals {
            plan.migrations.push(Migration {
                name: "protobase_scrub_on_revert",
                up: "-- Only undoing this migration does anything.\nselect;\n".into(),
                down: format!("{}{scrub}", script::PREAMBLE),
            });
        }
        // Another database may have had the migrations of two branches in another order.
        let in_case = |scrubbed_apart: bool| if scrubbed_apart { "" } else { scrub.as_str() };
        plan.migrations.push(Migration {
            name: "protobase_triggers",
            up: script::locked(schemas, &tables, &ups) + in_case(hides),
            down: if downs.is_empty() {
                script::KEEP.into()
            } else {
                script::locked(schemas, &tables, &downs) + in_case(reveals)
            },
        });
    }
    for step in &steps {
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
            if self.lock.is_none_or(|lock| lock.resources.contains_key(name)) || !stored.captured {
                steps.extend(self.retirement(stored, resources));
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
            let step = resolve::capture(resource, self.database).and_then(|mut capture| {
                capture.former_key = lineage::former_key(&capture, self.database);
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

    fn retirement(&self, stored: &'a Stored, resources: &[&Descriptor]) -> Option<Step<'a>> {
        let capture = lineage::located(stored, self.database);
        let mut descriptor = stored.descriptor.clone();
        // Its history and backlog stay, so a field can still become sensitive.
        let hidden = lineage::hidden_by_models(stored, resources, self.database);
        let mut reasons = Vec::new();
        for field in descriptor.fields.iter_mut().filter(|field| hidden.contains(&field.column)) {
            (field.sensitive, field.default) = (true, None);
            reasons.push(format!("`{}` became sensitive", field.name));
        }
        let hides = !reasons.is_empty();
        if stored.captured || self.is_unlocked(&descriptor.name) {
            reasons.push("it needs no triggers any more".into());
        } else if capture != stored.capture {
            reasons.push("its table was renamed".into());
        }
        (!reasons.is_empty()).then(|| Step {
            resource: &stored.descriptor.name,
            reasons,
            up: script::retire(self.schemas, &descriptor, &capture, &stored.fingerprint),
            down: Some(self.reinstatement(stored, resources)),
            tables: vec![capture.relation()],
            hides,
            reveals: false,
        })
    }

    fn reinstatement(&self, stored: &Stored, resources: &[&Descriptor]) -> String {
        let (schemas, database) = (self.schemas, self.database);
        match lineage::successor(stored, resources, database) {
            Some((newer, capture)) => {
                let undone = lineage::undone(stored, &newer, &capture);
                script::restore(schemas, &undone, database, &newer.name)
            }
            None => script::restore(schemas, stored, database, &stored.descriptor.name),
        }
    }

    fn installation(
        &self,
        resource: &'a Descriptor,
        capture: &Capture,
    ) -> Result<Option<Step<'a>>, resolve::Refusal> {
        let descriptor = resolve::complete(resource, self.database)?;
        lineage::check_secrecy(&descriptor, capture, self.database)?;
        let stored = self.database.stored(&resource.name);
        let mut reasons = match stored.filter(|stored| stored.captured) {
            None => vec![format!("the table `{}` has no triggers for it", capture.table)],
            Some(stored) => self.reasons(&descriptor, capture, stored),
        };
        if reasons.is_empty() && self.is_unlocked(&resource.name) {
            reasons.push("protobase.lock does not list it as it is now".into());
        }
        if reasons.is_empty() {
            return Ok(None);
        }
        let is_repair = !stored.is_some_and(|stored| stored.captured)
            && self.lock.is_some_and(|lock| lock.resources.contains_key(&resource.name));
        let (down, reveals) = self.removal(&descriptor, capture);
        let continues = lineage::continued(capture, self.database);
        let tables = stored.map(|stored| &stored.capture).into_iter().chain([capture]);
        Ok(Some(Step {
            resource: &resource.name,
            reasons,
            up: script::install(self.schemas, &descriptor, capture, continues),
            down: (!is_repair).then_some(down),
            tables: tables.map(Capture::relation).collect(),
            hides: stored.is_some_and(|stored| lineage::hides(&descriptor, &stored.descriptor)),
            reveals: !is_repair && reveals,
        }))
    }

    /// The way down from an installation, and whether that makes a field sensitive.
    fn removal(&self, descriptor: &Descriptor, capture: &Capture) -> (String, bool) {
        let (schemas, database) = (self.schemas, self.database);
        match database.predecessor(descriptor) {
            Some(own) if own.descriptor.name == descriptor.name => {
                let undone = lineage::undone(own, descriptor, capture);
                let down = script::restore(schemas, &undone, database, &descriptor.name);
                (down, lineage::hides(&undone.descriptor, descriptor))
            }
            former => {
                let retired = lineage::hidden_again(descriptor, former);
                let fingerprint = script::generated_fingerprint(schemas, capture);
                let capture = lineage::before_renaming(capture, database);
                let down = script::retire(schemas, &retired, &capture, &fingerprint);
                (down, lineage::hides(&retired, descriptor))
            }
        }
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
