//! The log as one worker's subscriptions see it: each segment is read and parsed once for all.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::event::{Decoder, Registered, Stored};
use crate::log::{Entry, Segment};
use crate::runtime::Turn;
use crate::signal::Signal;
use crate::store::catalog::Catalog;
use crate::store::{Epoch, Store};

/// Of text. Parsed, it takes about four times as much.
const CACHE_BYTES: usize = 8 * 1024 * 1024;

#[derive(Clone)]
pub struct Feed {
    store: Store,
    shared: Arc<Shared>,
}

struct Shared {
    resources: Arc<[Registered]>,
    readers: Vec<Signal>,
    head: AtomicI64,
    edition: Mutex<Arc<Edition>>,
    loading: Turn,
}

/// All that is held in memory under one epoch. It is dropped whole when the epoch ends.
#[derive(Default)]
pub struct Edition {
    pub epoch: Epoch,
    decoders: HashMap<String, Arc<Decoder>>,
    cache: Mutex<Cache>,
    /// So that subscriptions in step ask the database once.
    reading: Turn,
}

#[derive(Default)]
struct Cache {
    by_last: BTreeMap<i64, Arc<Page>>,
    by_age: VecDeque<i64>,
    bytes: usize,
}

pub struct Page {
    segment: Segment,
    changes: OnceLock<Result<Vec<Arc<Stored>>, String>>,
}

impl Feed {
    /// `readers` are raised when the log grows.
    pub fn new(store: Store, resources: Arc<[Registered]>, readers: Vec<Signal>) -> Self {
        let (head, edition, loading) = Default::default();
        Self { store, shared: Arc::new(Shared { resources, readers, head, edition, loading }) }
    }

    /// The same feed, read through another store.
    pub fn through(&self, store: Store) -> Self {
        Self { store, shared: self.shared.clone() }
    }

    pub fn head(&self) -> i64 {
        self.shared.head.load(SeqCst)
    }

    /// Returns whether that is news.
    pub fn saw_head(&self, head: i64) -> bool {
        let news = self.shared.head.fetch_max(head, SeqCst) < head;
        if news {
            self.shared.readers.iter().for_each(Signal::raise);
        }
        news
    }

    /// Takes segments straight from this worker's dispatcher.
    pub fn publish(&self, segments: Vec<Segment>, epoch: Epoch) {
        let Some(head) = segments.last().map(|segment| segment.last) else { return };
        if let Some(edition) = self.loaded(epoch) {
            edition.keep(segments);
        }
        self.saw_head(head);
    }

    /// The edition of this epoch, or of a later one.
    pub fn edition(&self, epoch: Epoch) -> Result<Arc<Edition>> {
        let load = || {
            let catalog = Catalog::load(&self.store)?;
            let decoders = Decoder::by_name(&self.shared.resources, &catalog);
            let edition =
                Arc::new(Edition { epoch: catalog.epoch, decoders, ..Edition::default() });
            *self.shared.edition.lock() = edition.clone();
            Ok(edition)
        };
        self.shared.loading.run(|| self.loaded(epoch).map_or_else(load, Ok))
    }

    fn loaded(&self, epoch: Epoch) -> Option<Arc<Edition>> {
        Some(self.shared.edition.lock().clone()).filter(|edition| edition.epoch == epoch)
    }

    /// The page that holds what comes after `position`.
    pub fn page_after(&self, edition: &Edition, position: i64) -> Result<Option<Arc<Page>>> {
        if position >= self.head() {
            return Ok(None);
        }
        if let Some(page) = edition.cached(position) {
            return Ok(Some(page));
        }
        edition.reading.run(|| match edition.cached(position) {
            Some(page) => Ok(Some(page)),
            None => Ok(edition.keep(Segment::read_after(&self.store, position)?)),
        })
    }
}

impl Edition {
    /// `None` for a resource that this build does not have.
    pub fn stored(&self, entry: Entry<'static>) -> Option<Arc<Stored>> {
        let decoder = self.decoders.get(&*entry.resource)?.clone();
        Some(Arc::new(Stored::new(decoder, entry)))
    }

    fn cached(&self, position: i64) -> Option<Arc<Page>> {
        let cache = self.cache.lock();
        let (_, page) = cache.by_last.range(position + 1..).next()?;
        (page.segment.first <= position + 1).then(|| page.clone())
    }

    /// Returns the first one's page.
    fn keep(&self, segments: Vec<Segment>) -> Option<Arc<Page>> {
        let size = |page: &Page| page.segment.entries.len() + 256;
        let mut first = None;
        let cache = &mut *self.cache.lock();
        for segment in segments {
            let page = cache.by_last.entry(segment.last).or_insert_with(|| {
                let page = Page { segment, changes: OnceLock::new() };
                cache.bytes += size(&page);
                cache.by_age.push_back(page.last());
                Arc::new(page)
            });
            first.get_or_insert_with(|| page.clone());
        }
        while cache.bytes > CACHE_BYTES
            && let Some(page) =
                cache.by_age.pop_front().and_then(|last| cache.by_last.remove(&last))
        {
            cache.bytes -= size(&page);
        }
        first
    }
}

impl Page {
    pub fn last(&self) -> i64 {
        self.segment.last
    }

    pub fn changes(&self, edition: &Edition) -> Result<&[Arc<Stored>]> {
        let parse = || {
            let entries = self.segment.entries();
            let known = entries.filter_map(|it| it.map(|entry| edition.stored(entry)).transpose());
            known.collect::<Result<_>>().map_err(|error| error.to_string())
        };
        self.changes.get_or_init(parse).as_deref().map_err(|error| Error::Stored(error.clone()))
    }
}
