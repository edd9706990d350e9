use jiff::Timestamp;

use super::as_of::Evidence;
use super::page::Reader;
use super::row::Row;
use super::selection::Selection;
use super::{AsOf, Cursor, Fields, HistoryEntry, Page, RawChange, RecordKey};
use crate::error::{Error, Result};
use crate::event::Layout;
use crate::log::{Entry, TenantMove};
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

    /// The record as it was at a time. Of the other conditions only
    /// [`tenant`](Self::tenant) applies: the record is absent while it was another's.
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

    /// The record as it was at a time. Of the other conditions only
    /// [`tenant`](Self::tenant) applies: the record is absent while it was another's.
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

    /// Only the changes of this tenant's records. One that took a record to or from another tenant
    /// is a delete or a create, with no actor.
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
        let mut selection = self.select(&catalog)?;
        let mut read = HistoryEntry::reading(&catalog, self.reader);
        let mut read_raw = HistoryEntry::reading(&catalog, RawChange::reader);
        let (mut entries, mut unreadable) = (Vec::new(), Vec::new());
        // A tenant does not see every row that names it, so a page can take more than one read.
        loop {
            let wanted = self.limit - entries.len() - unreadable.len();
            let mut rows = selection.newest(&self.store, wanted + 1)?;
            selection.after =
                (rows.len() > wanted).then(|| rows[wanted - 1].cursor()).transpose()?;
            rows.truncate(wanted);
            for row in &rows {
                let Some(entry) = self.as_seen(row, &catalog)? else { continue };
                match read(&entry) {
                    Ok(typed) => entries.push(typed),
                    Err(_) => unreadable.push(read_raw(&entry)?),
                }
            }
            if selection.after.is_none() || entries.len() + unreadable.len() == self.limit {
                return Ok(Page { entries, unreadable, next: selection.after });
            }
        }
    }

    fn as_seen<'a>(&self, row: &'a Row, catalog: &Catalog) -> Result<Option<Entry<'a>>> {
        let entry = row.entry()?;
        let Some(tenant) = &self.selection.tenant else { return Ok(Some(entry)) };
        let resource = catalog.resource(&entry.resource)?;
        Ok(match TenantMove::of(&entry, resource) {
            Some(_) if self.selection.actor.is_some() => None,
            Some(moved) => moved.side(&entry, resource, tenant),
            None => (entry.tenant.as_ref() == Some(tenant)).then_some(entry),
        })
    }

    fn state_at<T>(
        &self,
        time: Timestamp,
        images: fn(C) -> (Option<T>, Option<T>),
    ) -> Result<AsOf<T>> {
        let catalog = Catalog::load(&self.store)?;
        let Selection { resources, keys, tenant, .. } = self.select(&catalog)?;
        let record = Selection { resources, keys, tenant, ..Selection::default() };
        let [resource] = &record.resources[..] else { return Ok(AsOf::Unknown) };
        let Some(evidence) = Evidence::find(&self.store, &record, time)? else {
            return Ok(AsOf::Unknown);
        };
        let resource = catalog.resource(resource)?;
        if record.tenant.is_some() && evidence.tenant(resource)? != record.tenant {
            return Ok(AsOf::Absent);
        }
        let read = (self.reader)(resource);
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
        let keys =
            self.key.as_ref().map_or(Ok(Vec::new()), |key| key.spellings(&self.store, stored))?;
        Ok(Selection { resources, keys, ..self.selection.clone() })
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
