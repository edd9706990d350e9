//! Sending a table's existing rows as snapshots, a batch at a time.

mod batches;

pub use batches::{Backfill, Progress, Step};

use super::Operator;
use crate::deliver::pattern;
use crate::error::{Error, Result};
use crate::history;
use crate::resource::Descriptor;
use crate::store::catalog::Catalog;

impl Operator {
    /// Starts or resumes sending each row of a resource to one subscription, as the event
    /// `<resource>.snapshot`. No declared event fires.
    ///
    /// The subscription must be to all of the resource's events.
    pub fn backfill(&self, resource: &str, subscription: &str) -> Result<Backfill> {
        let resource = self.captured(resource)?;
        let pattern = self.subscription(subscription)?.pattern;
        let name = &resource.name;
        if resource.events.is_empty() {
            return Err(Error::Invalid(format!(
                "`{name}` declares no events, so no subscription takes it: add #[events(crud)]"
            )));
        }
        // A handler of `created` alone, say, would take each old row for a new one.
        if !pattern::split(&pattern).any(|it| pattern::covers(it, name)) {
            return Err(Error::Invalid(format!(
                "`{subscription}` takes only `{pattern}`, so its handler does not expect snapshots: \
                 backfill a subscription to all of `{name}.*`"
            )));
        }
        Backfill::open(self.clone(), resource.name, Some(subscription.into()))
    }

    /// Starts or resumes giving each row of a resource a history entry, with the operation
    /// `snapshot`. Nothing is delivered.
    pub fn seed_history(&self, resource: &str) -> Result<Backfill> {
        let resource = self.captured(resource)?;
        if !resource.history {
            return Err(history::no_history(&resource));
        }
        Backfill::open(self.clone(), resource.name, None)
    }

    fn captured(&self, resource: &str) -> Result<Descriptor> {
        let catalog = Catalog::load(&self.store)?;
        if catalog.lineages.get(resource).is_some_and(|lineage| !lineage.captured) {
            return Err(Error::Invalid(format!(
                "`{resource}` is no longer captured: give it events or history, \
                 and run `cargo protobase migrate`"
            )));
        }
        catalog.resource(resource).cloned()
    }
}
