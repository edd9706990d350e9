//! Decides what each resource needs: installing, replacing or retiring its triggers, and the way back.

use std::collections::BTreeMap;

use super::lock::{Lock, essence};
use super::state::{Database, Stored};
use super::{drift, lineage, resolve, script};
use crate::capture::Capture;
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::store::Schemas;

/// One resource's part of a migration.
pub struct Step<'a> {
    pub resource: &'a str,
    pub reasons: Vec<String>,
    pub up: String,
    /// `None` for a repair: what it installs belongs to an earlier migration.
    pub down: Option<String>,
    pub tables: Vec<String>,
    pub hides: bool,
    /// Whether undoing it makes a field sensitive.
    pub reveals: bool,
    pub refiling: Refiling,
    /// A table that was renamed, and whose triggers go to the one that has its name now.
    pub abandons: Option<String>,
}

/// What a change of key does in each direction before writers are paused.
#[derive(Default)]
pub struct Refiling {
    pub up: String,
    pub down: String,
    /// Whether history may have to be rewritten with its keys' hashes, after the triggers are in place.
    pub hashes_up: bool,
    pub hashes_down: bool,
}

pub fn refusal(resource: &Descriptor, why: &str) -> String {
    format!("cannot capture `{}`: {why}", resource.name)
}

pub struct Planner<'a> {
    pub schemas: &'a Schemas,
    pub database: &'a Database,
    pub lock: Option<&'a Lock>,
    pub wanted: &'a Lock,
}

impl<'a> Planner<'a> {
    /// Retirements come first: a renamed resource takes over the names of the old one's triggers.
    pub fn steps(&self, resources: &[&'a Descriptor]) -> Result<Vec<Step<'a>>> {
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
            refiling: Refiling::default(),
            abandons: None,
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
        let abandons = lineage::abandoned(resource, capture, self.database)?;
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
            refiling: self.refiling(&descriptor, capture, is_repair),
            abandons,
        }))
    }

    /// Empty unless the key may have changed. The database that it runs on decides whether it has.
    fn refiling(&self, descriptor: &Descriptor, capture: &Capture, is_repair: bool) -> Refiling {
        let earlier = self.database.predecessor(descriptor);
        let Some(earlier) = earlier.filter(|earlier| earlier.capture.key != capture.key) else {
            return Refiling::default();
        };
        let name = &earlier.descriptor.name;
        let undone = lineage::undone(earlier, descriptor, capture);
        let down = script::refile(self.schemas, name, &undone.descriptor, &undone.capture);
        let is_undone = earlier.captured && !is_repair;
        let may_be_hashed = |capture: &Capture| {
            let is_exact = |base| matches!(base, Some("int2" | "int4" | "int8" | "uuid" | "enum"));
            !capture.key.iter().all(|column| is_exact(column.base.as_deref()))
        };
        Refiling {
            up: script::refile(self.schemas, name, descriptor, capture),
            down: if is_undone { down } else { String::new() },
            hashes_up: may_be_hashed(capture),
            hashes_down: is_undone && may_be_hashed(&earlier.capture),
        }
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
