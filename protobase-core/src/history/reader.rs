use jiff::Timestamp;

use super::as_of::Evidence;
use super::page::Reader;
use super::row::Row;
use super::selection::Selection;
use super::{AsOf, Cursor, Fields, HistoryEntry, Page, RawChange, RecordKey};
use crate::error::{Error, Result};
use crate::event::Layout;
use crate::resource::{Change, Descriptor, Resource};
use crate::store::Store;
use crate::store::catalog::Catalog;

const LARGEST_PAGE: usize = 10_000;

/// A read of history. Each condition narrows it, and [`load`](Self::load) runs it.
///
/// `C` is [`Change<R>`] or [`RawChange`]. An entry appears once a worker has dispatched its change.
#[must_use]
pub struct History<C> {
    store: Store,
    resource: Option<String>,
    key: Option<RecordKey>,
    selection: Selection,
    limit: usize,
    reader: fn(&Descriptor) -> Reader<C>,
}

impl<R: Resource> History<Change<R>> {
    pub(crate) fn typed(store: Store) -> Self {
        let history = Self::new(store, |stored| {
            let layout = Layout::new(R::descriptor(), Some(stored));
            Box::new(move |entry| {
                layout.change::<R>(entry).map_err(|error| {
                    Error::Stored(format!("in history entry {}, {error}", entry.sequence))
                })
            })
        });
        Self { resource: Some(R::descriptor().name.clone()), ..history }
    }

    /// Only the changes of this record, which may be deleted by now.
    pub fn record(self, key: &R::Key) -> Self {
        Self { key: Some(RecordKey::of::<R>(key)), ..self }
    }

    /// The record as it was at a time. Other conditions do not apply.
    pub fn as_of(self, key: &R::Key, time: Timestamp) -> Result<AsOf<R::Record>> {
        self.record(key).state_at(time, |change| (change.before, change.after))
    }
}

impl History<RawChange> {
    pub(crate) fn raw(store: Store) -> Self {
        Self::new(store, RawChange::reader)
    }

    /// Only the changes of this resource.
    pub fn resource(self, name: &str) -> Self {
        Self { resource: Some(name.into()), key: None, ..self }
    }

    /// Only the changes of this record. Each part of the key is written as PostgreSQL reads it.
    pub fn record(self, resource: &str, key: &[impl AsRef<str>]) -> Self {
        Self { key: Some(RecordKey::text(key)), ..self.resource(resource) }
    }

    /// The record as it was at a time. Other conditions do not apply.
    pub fn as_of(
        self,
        resource: &str,
        key: &[impl AsRef<str>],
        time: Timestamp,
    ) -> Result<AsOf<Fields>> {
        self.record(resource, key).state_at(time, |change| (change.before, change.after))
    }
}

impl<C> History<C> {
    fn new(store: Store, reader: fn(&Descriptor) -> Reader<C>) -> Self {
        Self {
            store,
            resource: None,
            key: None,
            selection: Selection::default(),
            limit: 100,
            reader,
        }
    }

    /// Only the changes that this actor made.
    pub fn actor(mut self, id: impl Into<String>) -> Self {
        self.selection.actor = Some(id.into());
        self
    }

    /// Only the changes of this tenant's records.
    pub fn tenant(mut self, tenant: impl ToString) -> Self {
        self.selection.tenant = Some(tenant.to_string());
        self
    }

    /// Only what was written at this time or later.
    pub fn since(mut self, time: Timestamp) -> Self {
        self.selection.since = Some(time);
        self
    }

    /// Only what was written before this time.
    pub fn until(mut self, time: Timestamp) -> Self {
        self.selection.until = Some(time);
        self
    }

    /// Goes on where a page of the same read ended. `None` is the first page.
    pub fn after(mut self, cursor: impl Into<Option<Cursor>>) -> Self {
        self.selection.after = cursor.into();
        self
    }

    /// The size of a page, from 1 to 10,000. The default is 100.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Reads one page.
    pub fn load(&self) -> Result<Page<C>> {
        if !(1..=LARGEST_PAGE).contains(&self.limit) {
            return Err(Error::Invalid(format!(
                "a page of history holds 1 to {LARGEST_PAGE} entries, not {}: read page by page",
                self.limit
            )));
        }
        let catalog = Catalog::load(&self.store)?;
        let mut rows = self.select(&catalog)?.newest(&self.store, self.limit + 1)?;
        let next = (rows.len() > self.limit).then(|| rows[self.limit - 1].cursor()).transpose()?;
        rows.truncate(self.limit);
        let entries: Vec<_> = rows.iter().map(Row::entry).collect::<Result<_>>()?;
        Ok(Page { entries: HistoryEntry::read_all(&entries, &catalog, self.reader)?, next })
    }

    fn state_at<T>(
        &self,
        time: Timestamp,
        images: fn(C) -> (Option<T>, Option<T>),
    ) -> Result<AsOf<T>> {
        let catalog = Catalog::load(&self.store)?;
        let Selection { resources, key, .. } = self.select(&catalog)?;
        let ([resource], Some(key)) = (&resources[..], key) else { return Ok(AsOf::Unknown) };
        let Some(evidence) = Evidence::find(&self.store, resource, key, time)? else {
            return Ok(AsOf::Unknown);
        };
        let read = (self.reader)(catalog.resource(resource)?);
        let (before, after) = images(read(&evidence.row().entry()?)?);
        Ok(evidence.choose(before, after))
    }

    fn select(&self, catalog: &Catalog) -> Result<Selection> {
        let Some(name) = &self.resource else {
            let resources = catalog.resources.keys().cloned().collect();
            return Ok(Selection { resources, ..self.selection.clone() });
        };
        let stored = catalog.resource(name)?;
        let resources = vec![stored.name.clone()];
        // An empty page would say that nothing changed. Entries outlive the attribute, though.
        let all = Selection { resources: resources.clone(), ..Selection::default() };
        if !stored.history && all.oldest(&self.store)?.is_none() {
            return Err(no_history(stored));
        }
        let key = self.key.as_ref().map(|key| key.stored(&self.store, stored)).transpose()?;
        Ok(Selection { resources, key, ..self.selection.clone() })
    }
}

pub(crate) fn no_history(resource: &Descriptor) -> Error {
    Error::Invalid(format!(
        "`{}` keeps no history: add #[resource(history)] to `{}` and run `cargo protobase migrate`",
        resource.name, resource.model
    ))
}

impl<C> Clone for History<C> {
    fn clone(&self) -> Self {
        Self {
            store: self.store.clone(),
            resource: self.resource.clone(),
            key: self.key.clone(),
            selection: self.selection.clone(),
            ..*self
        }
    }
}

impl<C> std::fmt::Debug for History<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("History").field("resource", &self.resource).finish_non_exhaustive()
    }
}
