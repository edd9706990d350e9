use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RawChange;
use crate::error::{Error, Result};
use crate::log::Entry;
use crate::resource::Descriptor;
use crate::store::catalog::Catalog;

/// A change, as history keeps it. It dereferences to the change.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry<C> {
    /// A [`Change`](crate::Change) or a [`RawChange`](super::RawChange).
    #[serde(flatten)]
    pub change: C,
    /// When the transaction last wrote the record. Time ranges and as-of reads go by this.
    pub written_at: Timestamp,
}

/// Turns one resource's stored changes into `C`.
pub(crate) type Reader<C> = Box<dyn Fn(&Entry<'_>) -> Result<C>>;

impl<C> HistoryEntry<C> {
    pub(crate) fn read_all(
        entries: &[Entry<'_>],
        catalog: &Catalog,
        reader: fn(&Descriptor) -> Reader<C>,
    ) -> Result<Vec<Self>> {
        entries.iter().map(Self::reading(catalog, reader)).collect()
    }

    /// Reads entries of any resources, making each one's reader once.
    pub(super) fn reading(
        catalog: &Catalog,
        reader: fn(&Descriptor) -> Reader<C>,
    ) -> impl FnMut(&Entry<'_>) -> Result<Self> {
        let mut readers = HashMap::new();
        move |entry| {
            let stored = catalog.resource(&entry.resource)?;
            let change = readers.entry(&stored.name).or_insert_with(|| reader(stored))(entry)?;
            let written_at = Timestamp::from_microsecond(entry.written).unwrap_or_default();
            Ok(Self { change, written_at })
        }
    }
}

impl<C> std::ops::Deref for HistoryEntry<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.change
    }
}

/// Some entries, newest first.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Page<C> {
    /// The entries.
    pub entries: Vec<HistoryEntry<C>>,
    /// The entries of this page that hold a value which today's model cannot read, as JSON.
    pub unreadable: Vec<HistoryEntry<RawChange>>,
    /// For [`History::after`](super::History::after), when there are older entries.
    pub next: Option<Cursor>,
}

/// A place in history. As text it is safe in a URL, and it stays valid while entries come and go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    pub(super) written_at: Timestamp,
    pub(super) sequence: i64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.written_at.as_microsecond(), self.sequence)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (written_at, sequence) = text.trim().split_once('_')?;
            let written_at = Timestamp::from_microsecond(written_at.parse().ok()?).ok()?;
            Some(Self { written_at, sequence: sequence.parse().ok()? })
        };
        parse().ok_or_else(|| {
            Error::Invalid(format!(
                "{text:?} is not a cursor: pass the `next` of a page of history"
            ))
        })
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
