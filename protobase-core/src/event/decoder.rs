//! Handling resources of many types through one.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::{Layout, SNAPSHOT};
use crate::log::{Entry, TenantMove};
use crate::resource::{Change, DecodeError, Descriptor, Operation, Resource};
use crate::store::Epoch;
use crate::store::catalog::Catalog;

/// A `Change<R>`.
pub type AnyChange = Arc<dyn Any + Send + Sync>;

/// A resource type, erased.
#[derive(Debug, Clone)]
pub struct Registered {
    pub model: TypeId,
    pub descriptor: &'static Descriptor,
    /// The full names of the declared events.
    pub events: Vec<Arc<str>>,
    pub snapshot: Arc<str>,
    decode: fn(&Layout, &Entry<'_>) -> Result<AnyChange, DecodeError>,
    matches: fn(&AnyChange, usize) -> bool,
    decide: fn(usize, Operation, &[String]) -> Option<bool>,
}

impl Registered {
    pub fn of<R: Resource>() -> Self {
        let descriptor = R::descriptor();
        let full = |name: &str| format!("{}.{name}", descriptor.name).into();
        Self {
            model: TypeId::of::<R>(),
            descriptor,
            events: R::EVENTS.iter().map(|event| full(event.name())).collect(),
            snapshot: full(SNAPSHOT),
            decode: |layout, entry| Ok(Arc::new(layout.change::<R>(entry)?)),
            matches: |change, event| {
                change
                    .downcast_ref::<Change<R>>()
                    .is_some_and(|change| R::EVENTS[event].matches(change))
            },
            decide: |event, operation, changed| R::EVENTS[event].decide(operation, changed),
        }
    }

    /// Whether the change gives the event at this place in `events`. Runs user code.
    pub fn matches(&self, change: &AnyChange, event: usize) -> bool {
        (self.matches)(change, event)
    }

    /// The same from the operation and the changed fields alone. `None` if it takes the records.
    pub fn decide(&self, event: usize, operation: Operation, changed: &[String]) -> Option<bool> {
        (self.decide)(event, operation, changed)
    }
}

/// Reads one resource's entries under one epoch's catalog.
#[derive(Debug)]
pub struct Decoder {
    pub resource: Registered,
    pub layout: Layout,
    /// Names its records whatever the resource is called by now.
    origin: String,
    /// As the database describes it, with all the names that its columns have had.
    described: Descriptor,
    pub epoch: Epoch,
}

impl Decoder {
    pub fn new(resource: &Registered, catalog: &Catalog) -> Self {
        let name = &resource.descriptor.name;
        let layout = Layout::new(resource.descriptor, catalog.current(name));
        Self {
            resource: resource.clone(),
            layout,
            origin: catalog.origin(name).into(),
            described: catalog.current(name).unwrap_or(resource.descriptor).clone(),
            epoch: catalog.epoch,
        }
    }

    /// A decoder for each name that these resources' changes are stored under. So a build reads
    /// the backlog from before its resource was renamed, and what is written after.
    pub fn by_name(resources: &[Registered], catalog: &Catalog) -> HashMap<String, Arc<Self>> {
        // A second model of a table has the same name, and no events.
        let with_events = resources.iter().filter(|resource| !resource.events.is_empty());
        let decoder =
            |it: &Registered| (it.descriptor.name.clone(), Arc::new(Self::new(it, catalog)));
        let own: HashMap<_, _> = with_events.map(decoder).collect();
        let by_origin: HashMap<_, _> = own.values().map(|it| (&it.origin, it)).collect();
        let others = catalog.lineages.iter().filter_map(|(name, lineage)| {
            Some((name.clone(), Arc::clone(by_origin.get(&lineage.origin)?)))
        });
        others.chain(own.clone()).collect()
    }
}

/// Stands for a record. Jobs are grouped by it, so it must never change.
pub fn record_hash(origin: &str, key: &str) -> u64 {
    let digest = Sha256::new().chain_update(origin).chain_update(key).finalize();
    u64::from_be_bytes(std::array::from_fn(|place| digest[place]))
}

/// An entry of a known resource. All subscriptions in the process share it, and its decoding.
pub struct Stored {
    pub decoder: Arc<Decoder>,
    pub entry: Entry<'static>,
    /// Its [`record_hash`].
    pub record: u64,
    change: OnceLock<Result<AnyChange, DecodeError>>,
    moved: OnceLock<Option<TenantMove>>,
}

impl Stored {
    pub fn new(decoder: Arc<Decoder>, entry: Entry<'static>) -> Self {
        let record = record_hash(&decoder.origin, entry.key.get());
        Self { decoder, entry, record, change: OnceLock::new(), moved: OnceLock::new() }
    }

    /// Whether the record was this tenant's before the change or after it.
    pub fn involves(&self, tenant: &str) -> bool {
        self.entry.tenant.as_deref() == Some(tenant)
            || self.moved().is_some_and(|moved| moved.from.as_deref() == Some(tenant))
    }

    /// What this tenant may see of it.
    pub fn for_tenant(self: &Arc<Self>, tenant: &str) -> Option<Arc<Self>> {
        let Some(moved) = self.moved() else {
            return self.involves(tenant).then(|| self.clone());
        };
        let side = moved.side(&self.entry, &self.decoder.described, tenant)?;
        Some(Arc::new(Self::new(self.decoder.clone(), side)))
    }

    fn moved(&self) -> Option<&TenantMove> {
        self.moved.get_or_init(|| TenantMove::of(&self.entry, &self.decoder.described)).as_ref()
    }

    /// Roughly the bytes of its text.
    pub fn size(&self) -> usize {
        let Entry { key, before, after, tenant, actor, .. } = &self.entry;
        let json = before.iter().chain(after).chain([key]).map(|json| json.get().len());
        let actor = actor.iter().flat_map(|actor| actor.roles.iter().chain([&actor.id]));
        json.chain(actor.chain(tenant).map(String::len)).sum::<usize>() + 200
    }

    /// Runs user code: a field's own decoding.
    pub fn change(&self) -> Result<&AnyChange, DecodeError> {
        let Decoder { resource, layout, .. } = &*self.decoder;
        let decoded = self.change.get_or_init(|| (resource.decode)(layout, &self.entry));
        decoded.as_ref().map_err(Clone::clone)
    }
}
