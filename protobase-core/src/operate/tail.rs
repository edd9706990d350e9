use super::{Operator, Position};
use crate::error::{Error, Result};
use crate::history::{HistoryEntry, RawChange, RecordKey};
use crate::log::{Entry, Segment};
use crate::store::Store;
use crate::store::catalog::Catalog;

impl Operator {
    /// Follows the change log from a place. It stores nothing, and does not keep the log from being pruned.
    pub fn tail(&self, from: Position) -> Result<Tail> {
        let cursor = from.cursor(&self.store)?;
        Ok(Tail { store: self.store.clone(), cursor, resource: None, key: None })
    }
}

/// A reader of changes as they are dispatched.
#[derive(Debug)]
pub struct Tail {
    store: Store,
    cursor: i64,
    resource: Option<String>,
    key: Option<String>,
}

impl Tail {
    /// Only the changes of this resource.
    pub fn resource(self, name: &str) -> Result<Self> {
        Catalog::load(&self.store)?.resource(name)?;
        Ok(Self { resource: Some(name.into()), key: None, ..self })
    }

    /// Only the changes of this record. Each part of the key is written as PostgreSQL reads it.
    pub fn record(self, resource: &str, key: &[impl AsRef<str>]) -> Result<Self> {
        let catalog = Catalog::load(&self.store)?;
        let key = RecordKey::text(key).stored(&self.store, catalog.resource(resource)?)?;
        Ok(Self { resource: Some(resource.into()), key: Some(key), ..self })
    }

    /// The wanted changes of the next stretch of the log, or `None` at its end. It does not wait.
    /// After an error, the next call tries the same stretch.
    pub fn poll(&mut self) -> Result<Option<Vec<HistoryEntry<RawChange>>>> {
        let segments = Segment::read_after(&self.store, self.cursor)?;
        let Some(newest) = segments.last() else { return Ok(None) };
        if segments[0].first > self.cursor + 1 {
            return Err(Error::Invalid(format!(
                "the changes {} to {} left the log before they were read: begin again after them",
                self.cursor + 1,
                segments[0].first - 1
            )));
        }
        let mut wanted = Vec::new();
        let key = self.key.as_deref().unwrap_or_default();
        for entry in segments.iter().flat_map(|segment| segment.entries_holding(key)) {
            wanted.extend(Some(entry?).filter(|entry| self.wants(entry)));
        }
        let changes = self.read(&wanted)?;
        self.cursor = newest.last;
        Ok(Some(changes))
    }

    fn wants(&self, entry: &Entry<'_>) -> bool {
        entry.sequence > self.cursor
            && self.resource.as_ref().is_none_or(|resource| *resource == entry.resource)
            && self.key.as_ref().is_none_or(|key| key == entry.key.get())
    }

    fn read(&self, entries: &[Entry<'_>]) -> Result<Vec<HistoryEntry<RawChange>>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        // Read after the entries, so it knows of every field that was hidden before them.
        let catalog = Catalog::load(&self.store)?;
        HistoryEntry::read_all(entries, &catalog, RawChange::reader)
    }
}
