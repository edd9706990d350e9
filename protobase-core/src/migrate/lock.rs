//! `protobase.lock`: what a project's migrations were written for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::schemas::edition;
use crate::capture::fingerprint;
use crate::resource::Descriptor;
use crate::store::Schemas;

/// A fingerprint of the schemas, and one per resource with triggers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    pub schemas: Option<String>,
    pub resources: BTreeMap<String, String>,
}

impl Lock {
    /// What the lock holds once these resources are migrated.
    pub fn of(schemas: &Schemas, resources: &[&Descriptor]) -> Self {
        let installed = json!([schemas.changes(), schemas.jobs(), edition()]);
        let captured = resources.iter().filter(|resource| resource.needs_triggers());
        let entry = |resource: &&Descriptor| {
            (resource.name.clone(), fingerprint(&json!(essence(resource)).to_string()))
        };
        Self {
            schemas: Some(fingerprint(&installed.to_string())),
            resources: captured.map(entry).collect(),
        }
    }

    /// How this lock, which the migrations were written for, differs from the `wanted` one.
    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let mut found = Vec::new();
        if self.schemas != wanted.schemas {
            found.push(
                "no migration installs the schemas as this version and configuration need".into(),
            );
        }
        let names: BTreeSet<_> = self.resources.keys().chain(wanted.resources.keys()).collect();
        found.extend(names.into_iter().filter_map(|name| {
            let difference = match (self.resources.get(name), wanted.resources.get(name)) {
                (None, _) => "no migration installs its triggers",
                (_, None) => "no migration drops its triggers",
                (locked, wanted) if locked == wanted => return None,
                _ => "it has changed since its last migration",
            };
            Some(format!("{name}: {difference}"))
        }));
        found
    }
}

/// A descriptor without what only the code or one database cares about: a new event needs no migration.
pub(super) fn essence(descriptor: &Descriptor) -> Descriptor {
    let events = if descriptor.events.is_empty() { Vec::new() } else { vec!["*".into()] };
    let mut essence = Descriptor { model: String::new(), events, ..descriptor.clone() };
    essence.fields.iter_mut().for_each(|field| field.altered_at = None);
    essence
}
