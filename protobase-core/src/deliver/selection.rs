//! Which events of a change are a subscription's.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Spec;
use super::pattern::matches;
use crate::event::{AnyEvent, Registered, Stored};
use crate::resource::Operation;
use crate::runtime::{Failure, attempt};
use crate::suggest;

type Accepts = dyn Fn(&(dyn Any + Send + Sync)) -> bool + Send + Sync;

#[derive(Clone)]
pub struct RecordFilter {
    pub resource: Registered,
    pub accepts: Arc<Accepts>,
}

#[derive(Default)]
struct Wanted {
    /// Each event's place among its resource's, and its full name.
    events: Vec<(usize, Arc<str>)>,
    filters: Vec<Arc<Accepts>>,
}

pub struct Selection {
    /// The subscription's name and former names, any of which a backfill may be for.
    pub names: Vec<String>,
    pub tenant: Option<String>,
    resources: BTreeMap<TypeId, Wanted>,
}

impl Selection {
    pub fn new(spec: &Spec, known: &[Registered]) -> Result<Self, String> {
        let events = || {
            known.iter().flat_map(|resource| {
                resource.events.iter().enumerate().map(move |(place, name)| (resource, place, name))
            })
        };
        for pattern in &spec.patterns {
            if !events()
                .any(|(resource, _, name)| matches(pattern, &resource.descriptor.name, name))
            {
                return Err(unmatched(pattern, known));
            }
        }
        let mut resources = BTreeMap::<TypeId, Wanted>::new();
        for (resource, place, name) in events() {
            if spec.patterns.iter().any(|pattern| matches(pattern, &resource.descriptor.name, name))
            {
                resources
                    .entry(resource.model)
                    .or_default()
                    .events
                    .push((place, name.as_ref().into()));
            }
        }
        for RecordFilter { resource, accepts } in &spec.filters {
            let model = &resource.descriptor.model;
            let wanted = (resources.get_mut(&resource.model))
                .ok_or_else(|| format!("it has a filter on `{model}`, and gets no events of it"))?;
            wanted.filters.push(accepts.clone());
        }
        let has_tenant =
            |it: &Registered| resources.contains_key(&it.model) && it.descriptor.tenant.is_some();
        if spec.tenant.is_some() && !known.iter().any(has_tenant) {
            return Err(
                "it is for one tenant, and none of its resources has a `#[resource(tenant)]` field"
                    .into(),
            );
        }
        Ok(Self { names: Vec::new(), tenant: spec.tenant.clone(), resources })
    }

    pub fn breadth(&self) -> usize {
        self.resources.values().map(|wanted| wanted.events.len()).sum()
    }

    /// Whether the change can give this subscription anything. Runs no user code.
    pub fn concerns(&self, stored: &Stored) -> bool {
        self.resources.contains_key(&stored.decoder.resource.model)
            && stored.entry.audience.as_ref().is_none_or(|audience| self.names.contains(audience))
            && (self.tenant.is_none() || self.tenant == stored.entry.tenant)
    }

    /// The change's events, in the order of their declaration.
    pub fn events(&self, stored: &Arc<Stored>) -> Result<Vec<AnyEvent>, Failure> {
        let resource = &stored.decoder.resource;
        let Some(wanted) = self.resources.get(&resource.model) else { return Ok(Vec::new()) };
        let event = |name: &Arc<str>| AnyEvent { name: name.clone(), stored: stored.clone() };
        attempt(|| {
            let change = stored.change()?;
            if !wanted.filters.iter().all(|accepts| accepts(&**change)) {
                return Ok(Vec::new());
            }
            if stored.entry.operation == Operation::Snapshot {
                return Ok(vec![event(&resource.snapshot)]);
            }
            let given = wanted.events.iter().filter(|(place, _)| resource.matches(change, *place));
            Ok(given.map(|(_, name)| event(name)).collect())
        })
    }
}

fn unmatched(pattern: &str, known: &[Registered]) -> String {
    let with_events = || known.iter().filter(|resource| !resource.events.is_empty());
    let wildcards: Vec<String> =
        with_events().map(|it| format!("{}.*", it.descriptor.name)).collect();
    let names = with_events().flat_map(|resource| &resource.events).map(|name| &**name);
    let remedy = if wildcards.is_empty() {
        "add a resource that has events with `.resource::<Model>()`".into()
    } else {
        suggest::remedy(pattern, names.chain(wildcards.iter().map(String::as_str)))
    };
    format!("{pattern:?} matches no declared event: {remedy}")
}
