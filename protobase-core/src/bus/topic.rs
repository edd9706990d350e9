//! What an event is called, and which events a listener asked for.

use std::any::TypeId;
use std::fmt;

use super::grammar::{self, Action, Phase};
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::suggest;

/// The name of a query event or an entity event.
#[derive(Debug, Clone, Copy)]
pub struct Name {
    pub phase: Phase,
    pub model: &'static Descriptor,
    pub action: Action,
}

/// What an event is about.
#[derive(Debug, Clone, Copy)]
pub enum Topic {
    Model(Name),
    /// One of the app's own, with its type's name.
    Custom(TypeId, &'static str),
}

/// The events that a listener hears.
#[derive(Debug, Clone, Copy)]
pub enum Selector {
    Model { phase: Phase, model: Option<&'static Descriptor>, action: Option<Action> },
    Custom(TypeId),
}

impl Selector {
    /// Reads a pattern whose model, if it names one, is among these.
    pub fn parse(pattern: &str, models: &[&'static Descriptor]) -> Result<Self> {
        let invalid = |why| Error::Invalid(format!("cannot listen to {pattern:?}: {why}"));
        let parts = grammar::parse(pattern).map_err(invalid)?;
        let model =
            parts.model.map(|name| find_model(name, models)).transpose().map_err(invalid)?;
        Ok(Self::Model { phase: parts.phase, model, action: parts.action })
    }

    pub fn phase(&self) -> Option<Phase> {
        match self {
            Self::Model { phase, .. } => Some(*phase),
            Self::Custom(_) => None,
        }
    }

    pub fn matches(&self, topic: &Topic) -> bool {
        match (self, topic) {
            (Self::Model { phase, model, action }, Topic::Model(name)) => {
                *phase == name.phase
                    && model.is_none_or(|model| std::ptr::eq(model, name.model))
                    && action.is_none_or(|action| action == name.action)
            }
            (Self::Custom(wanted), Topic::Custom(given, _)) => wanted == given,
            _ => false,
        }
    }

    /// Its model, if it would have heard the event had that model of the same table been used.
    pub fn bypassed_by(&self, name: Name) -> Option<&'static Descriptor> {
        let Self::Model { model: Some(model), .. } = *self else { return None };
        let bypassed = !std::ptr::eq(model, name.model)
            && self.matches(&Topic::Model(Name { model, ..name }))
            && (&model.table, &model.schema) == (&name.model.table, &name.model.schema);
        bypassed.then_some(model)
    }

    /// Breaks ties of priority: exact, then model, then operation, then phase.
    pub fn breadth(&self) -> (bool, bool) {
        match self {
            Self::Model { model, action, .. } => (model.is_none(), action.is_none()),
            Self::Custom(_) => (false, false),
        }
    }
}

fn find_model(name: &str, models: &[&'static Descriptor]) -> Result<&'static Descriptor, String> {
    let mut named = models.iter().copied().filter(|model| model.model == name);
    let Some(model) = named.next() else {
        let remedy = suggest::remedy(name, models.iter().map(|model| model.model.as_str()));
        let name = name.escape_debug();
        return Err(format!("no model `{name}` was added with `.resource::<{name}>()`; {remedy}"));
    };
    if named.any(|other| !std::ptr::eq(other, model)) {
        return Err(format!(
            "several models are named `{name}`: use a typed pattern or `#[listener]`"
        ));
    }
    Ok(model)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.phase, self.model.model, self.action)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model(name) => name.fmt(f),
            Self::Custom(_, name) => f.write_str(name),
        }
    }
}
