//! Handling resources of many types through one.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::{Layout, SNAPSHOT};
use crate::log::Entry;
use crate::resource::{Change, DecodeError, Descriptor, Resource};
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
        }
    }

    /// Whether the change gives the event at this place in `events`. Runs user code.
    pub fn matches(&self, change: &AnyChange, event: usize) -> bool {
        (self.matches)(change, event)
    }
}

/// Reads one resource's entries under one epoch's catalog.
#[derive(Debug)]
pub struct Decoder {
    pub resource: Registered,
    pub layout: Layout,
    /// Names its records whatever the resource is called by now.
    origin: String,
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

/// An entry of a known resource. All subscriptions in the process share it, and its decoding.
pub struct Stored {
    pub decoder: Arc<Decoder>,
    pub entry: Entry<'static>,
    /// Stands for the record. Jobs' groups are named after it, so it must never change.
    pub record: u64,
    change: OnceLock<Result<AnyChange, DecodeError>>,
}

impl Stored {
    pub fn new(decoder: Arc<Decoder>, entry: Entry<'static>) -> Self {
        let digest =
            Sha256::new().chain_update(&decoder.origin).chain_update(entry.key.get()).finalize();
        let record = u64::from_be_bytes(std::array::from_fn(|place| digest[place]));
        Self { decoder, entry, record, change: OnceLock::new() }
    }

    /// Roughly the bytes of its text.
    pub fn size(&self) -> usize {
        let Entry { before, after, .. } = &self.entry;
        before.iter().chain(after).map(|image| image.get().len()).sum::<usize>() + 200
    }

    /// Runs user code: a field's own decoding.
    pub fn change(&self) -> Result<&AnyChange, DecodeError> {
        let Decoder { resource, layout, .. } = &*self.decoder;
        let decoded = self.change.get_or_init(|| (resource.decode)(layout, &self.entry));
        decoded.as_ref().map_err(Clone::clone)
    }
}
