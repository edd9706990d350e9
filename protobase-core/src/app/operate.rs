use super::Protobase;
use crate::history::History;
use crate::operate::Operator;
use crate::resource::{Change, Resource};

impl Protobase {
    /// Reads a resource's history.
    pub fn history<R: Resource>(&self) -> History<Change<R>> {
        History::typed(self.store.clone())
    }

    /// Status, jobs, subscriptions, backfills and erasing.
    pub fn operator(&self) -> Operator {
        Operator { store: self.store.clone() }
    }
}
