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
    resource: &'static str,
    /// Each event's place among its resource's, and its full name.
    events: Vec<(usize, Arc<str>)>,
    filters: Vec<Arc<Accepts>>,
}

pub struct Selection {
    /// The subscription's name and former names, any of which a backfill may be for.
    pub names: Vec<String>,
    pub tenant: Option<String>,
    /// Whether its target may look at the typed records.
    needs_records: bool,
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
                let wanted = resources.entry(resource.model).or_default();
                wanted.resource = &resource.descriptor.name;
                wanted.events.push((place, name.as_ref().into()));
            }
        }
        for RecordFilter { resource, accepts } in &spec.filters {
            let model = &resource.descriptor.model;
            let wanted = (resources.get_mut(&resource.model))
                .ok_or_else(|| format!("it has a filter on `{model}`, and gets no events of it"))?;
            wanted.filters.push(accepts.clone());
        }
        let is_shared =
            |it: &&Registered| resources.contains_key(&it.model) && it.descriptor.tenant.is_none();
        let shared = Vec::from_iter(known.iter().filter(is_shared).map(|it| &*it.descriptor.name));
        if spec.tenant.is_some() && !shared.is_empty() {
            return Err(format!(
                "it is for one tenant, and would never get the events of `{}`, for want of a \
                 `#[resource(tenant)]` field: add one, or match the other resources by name",
                shared.join("`, `")
            ));
        }
        let (tenant, needs_records) = (spec.tenant.clone(), !spec.takes_stored_json);
        Ok(Self { names: Vec::new(), tenant, needs_records, resources })
    }

    /// The names of the resources whose events it takes.
    pub fn resource_names(&self) -> Vec<&str> {
        self.resources.values().map(|wanted| wanted.resource).collect()
    }

    pub fn breadth(&self) -> usize {
        self.resources.values().map(|wanted| wanted.events.len()).sum()
    }

    /// Whether the change can give this subscription anything. Runs no user code.
    pub fn concerns(&self, stored: &Stored) -> bool {
        self.resources.contains_key(&stored.decoder.resource.model)
            && stored.entry.audience.as_ref().is_none_or(|audience| self.names.contains(audience))
            && self.tenant.as_ref().is_none_or(|tenant| stored.involves(tenant))
    }

    /// The change's events, in the order of their declaration.
    pub fn events(&self, stored: &Arc<Stored>) -> Result<Vec<AnyEvent>, Failure> {
        self.in_scope(stored).map_or(Ok(Vec::new()), |stored| self.evaluate(&stored))
    }

    /// Adds what to deliver for an event that was chosen earlier, perhaps by another build.
    pub fn confirm(&self, event: &AnyEvent, into: &mut Vec<AnyEvent>) -> Result<(), Failure> {
        let Some(stored) = self.in_scope(&event.stored) else { return Ok(()) };
        if Arc::ptr_eq(&stored, &event.stored) {
            if self.needs_records && event.operation() != Operation::Erase {
                attempt(|| Ok(stored.change()?))?;
            }
            into.push(event.clone());
            return Ok(());
        }
        // It was chosen from a whole change of tenant, whose first event stands for this side's.
        let whole = self.evaluate(&event.stored).unwrap_or_default();
        if whole.iter().skip(1).all(|later| later.name != event.name) {
            into.extend(self.evaluate(&stored)?);
        }
        Ok(())
    }

    fn in_scope(&self, stored: &Arc<Stored>) -> Option<Arc<Stored>> {
        self.tenant
            .as_ref()
            .map_or_else(|| Some(stored.clone()), |tenant| stored.for_tenant(tenant))
    }

    fn evaluate(&self, stored: &Arc<Stored>) -> Result<Vec<AnyEvent>, Failure> {
        let resource = &stored.decoder.resource;
        let Some(wanted) = self.resources.get(&resource.model) else { return Ok(Vec::new()) };
        let event = |name: &Arc<str>| AnyEvent { name: name.clone(), stored: stored.clone() };
        let operation = stored.entry.operation;
        attempt(|| {
            // Where the records are not needed, a value that today's type cannot read holds nothing up.
            let change = match self.needs_records || !wanted.filters.is_empty() {
                true => Some(stored.change()?),
                false => None,
            };
            if change.is_some_and(|it| !wanted.filters.iter().all(|accepts| accepts(&**it))) {
                return Ok(Vec::new());
            }
            if operation == Operation::Snapshot {
                return Ok(vec![event(&resource.snapshot)]);
            }
            let changed = change.is_none().then(|| stored.decoder.layout.changed(&stored.entry));
            let mut given = Vec::new();
            for (place, name) in &wanted.events {
                let decided =
                    changed.as_ref().and_then(|it| resource.decide(*place, operation, it));
                let matches = || stored.change().map(|change| resource.matches(change, *place));
                if decided.map_or_else(matches, Ok)? {
                    given.push(event(name));
                }
            }
            Ok(given)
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
