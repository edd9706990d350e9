//! One event on its way to one subscription, and the job that holds it when it has to wait.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::feed::Edition;
use super::selection::Selection;
use crate::event::{AnyEvent, Stored};
use crate::log::Entry;
use crate::runtime::Failure;
use crate::store::Epoch;

#[derive(Clone)]
pub enum Delivery {
    Event(AnyEvent),
    /// A change whose events are not known yet: it does not decode, or its `match` panicked.
    Change(Arc<Stored>),
}

#[derive(Serialize, Deserialize)]
pub struct Payload<'a> {
    /// The full name.
    pub event: Option<String>,
    pub change: Cow<'a, Entry<'a>>,
}

impl Delivery {
    /// What the subscription gets of this change.
    pub fn all_of(stored: &Arc<Stored>, selection: &Selection, into: &mut Vec<Self>) {
        if selection.concerns(stored) {
            match selection.events(stored) {
                Ok(events) => into.extend(events.into_iter().map(Self::Event)),
                Err(_) => into.push(Self::Change(stored.clone())),
            }
        }
    }

    pub fn stored(&self) -> &Arc<Stored> {
        match self {
            Self::Event(AnyEvent { stored, .. }) | Self::Change(stored) => stored,
        }
    }

    pub fn record(&self) -> u64 {
        self.stored().record
    }

    /// The epoch that it was read under.
    pub fn epoch(&self) -> Epoch {
        self.stored().decoder.epoch
    }

    pub fn sequence(&self) -> i64 {
        self.stored().entry.sequence
    }

    /// Adds the events to call the target with.
    pub fn resolve(&self, selection: &Selection, into: &mut Vec<AnyEvent>) -> Result<(), Failure> {
        match self {
            Self::Event(event) => selection.confirm(event, into)?,
            Self::Change(stored) => into.extend(selection.events(stored)?),
        }
        Ok(())
    }

    pub fn to_payload(&self) -> String {
        let event = match self {
            Self::Event(event) => Some(event.name().into()),
            Self::Change(_) => None,
        };
        let change = Cow::Borrowed(&self.stored().entry);
        serde_json::to_string(&Payload { event, change }).expect("plain data is JSON")
    }

    pub fn from_payload(payload: &str, edition: &Edition) -> Result<Self, Failure> {
        let damaged = |_| Failure::permanent("the job's payload is damaged");
        let Payload { event, change } = serde_json::from_str(payload).map_err(damaged)?;
        let stored = (edition.stored(change.into_owned()))
            .ok_or_else(|| Failure::retry("this build does not have the event's resource"))?;
        // The resource may have had another name.
        let resource = &stored.decoder.resource.descriptor.name;
        Ok(match event.as_deref().and_then(|name| name.rsplit('.').next()) {
            Some(name) => {
                Self::Event(AnyEvent { name: format!("{resource}.{name}").into(), stored })
            }
            None => Self::Change(stored),
        })
    }
}
