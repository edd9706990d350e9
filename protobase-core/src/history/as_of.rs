use jiff::{SignedDuration, Timestamp};

use super::row::Row;
use super::selection::Selection;
use crate::error::Result;
use crate::log::TenantMove;
use crate::resource::{Descriptor, Operation};
use crate::store::Store;

/// What history knows of a record at some time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AsOf<T> {
    /// The table had this row. It may have been soft-deleted.
    Present(T),
    /// The table had no such row.
    Absent,
    /// History has no entry for the record, or does not reach back that far.
    Unknown,
}

impl<T> AsOf<T> {
    /// The record, if it is known to have been there.
    pub fn record(self) -> Option<T> {
        match self {
            Self::Present(record) => Some(record),
            Self::Absent | Self::Unknown => None,
        }
    }
}

/// The entry that shows the record at that time, and on which side.
pub(super) enum Evidence {
    After(Row),
    Before(Row),
}

impl Evidence {
    /// `record` selects all of one record's entries, or all that one tenant has a part in.
    pub(super) fn find(store: &Store, record: &Selection, time: Timestamp) -> Result<Option<Self>> {
        let all = Selection { resources: record.resources.clone(), ..Selection::default() };
        let until = time.checked_add(SignedDuration::from_nanos(1)).ok();
        if let Some(row) = (Selection { until, ..record.clone() }).newest(store, 1)?.pop() {
            return Ok(Some(Self::After(row)));
        }
        let Some(next) = record.oldest(store)? else { return Ok(None) };
        let operation = next.entry()?.operation;
        // Before the resource's oldest entry, changes may have been pruned or never kept.
        let covered =
            || Ok::<_, crate::Error>(!(Selection { until, ..all }).newest(store, 1)?.is_empty());
        Ok(match operation {
            Operation::Create => Some(Self::Before(next)),
            _ if !covered()? => None,
            Operation::Snapshot => Some(Self::After(next)),
            _ => Some(Self::Before(next)),
        })
    }

    pub(super) fn row(&self) -> &Row {
        let (Self::After(row) | Self::Before(row)) = self;
        row
    }

    /// The tenant that the record belonged to on that side.
    pub(super) fn tenant(&self, resource: &Descriptor) -> Result<Option<String>> {
        let entry = self.row().entry()?;
        let left = TenantMove::of(&entry, resource).filter(|_| matches!(self, Self::Before(_)));
        Ok(left.map_or(entry.tenant, |moved| moved.from))
    }

    pub(super) fn choose<T>(&self, before: Option<T>, after: Option<T>) -> AsOf<T> {
        let image = if matches!(self, Self::After(_)) { after } else { before };
        image.map_or(AsOf::Absent, AsOf::Present)
    }
}
