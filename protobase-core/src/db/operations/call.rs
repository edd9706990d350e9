//! One call of an operation: `before` listeners, the SQL, entity listeners, `after` listeners.

use std::any::Any;

use diesel::prelude::*;

use crate::bus::{Action, Name, Phase, Topic};
use crate::db::Db;
use crate::db::listeners::{Arguments, Audience, Payload};
use crate::db::model::Loadable;
use crate::db::sql::{Fragment, Row, text_of};
use crate::error::{Error, Result};
use crate::resource::Descriptor;

/// What the SQL gave.
#[derive(Default)]
pub struct Outcome {
    pub count: usize,
    /// For a bulk write, empty unless an entity listener needs them.
    pub rows: Vec<Row>,
    /// For an update that an entity listener hears, the old version of each row.
    pub replaced: Vec<Row>,
}

impl From<Vec<Row>> for Outcome {
    fn from(rows: Vec<Row>) -> Self {
        Self { count: rows.len(), rows, replaced: Vec::new() }
    }
}

/// Who hears an operation.
#[derive(Default)]
struct Audiences {
    before: Audience,
    after: Audience,
    /// For each of the operation's verbs.
    entity: [Audience; 2],
}

impl Audiences {
    fn of(db: &Db, model: &'static Descriptor, action: Action) -> Result<Self> {
        let mut found = Self::default();
        let mut bypassed = None;
        db.shared.listeners.visit(|listener| {
            let Self { before, after, entity } = &mut found;
            let verbs = action.verbs().iter().zip(entity);
            let events = [(Phase::Before, action, before), (Phase::After, action, after)]
                .into_iter()
                .chain(verbs.map(|(verb, audience)| (Phase::Entity, *verb, audience)));
            for (phase, event_action, audience) in events {
                let name = Name { phase, model, action: event_action };
                if listener.selector.matches(&Topic::Model(name)) {
                    audience.admit(listener);
                } else if action.writes() {
                    bypassed = bypassed.or(listener.selector.bypassed_by(name));
                }
            }
        });
        if let Some(Descriptor { model: heard, table, .. }) = bypassed {
            return Err(Error::Invalid(format!(
                "`{}.{action}` would write table `{table}` past the listeners of `{heard}`: \
                 write it through `{heard}`",
                model.model
            )));
        }
        if found.any(|audience| !audience.is_empty()) {
            db.check_listener_depth(&format_args!("{}.{action}", model.model))?;
        }
        Ok(found)
    }

    fn any(&self, test: fn(&Audience) -> bool) -> bool {
        [&self.before, &self.after].into_iter().chain(&self.entity).any(test)
    }
}

pub struct Call<'a, M: Loadable> {
    pub arguments: Arguments<M>,
    target: Fragment<'a>,
    audiences: Audiences,
}

impl<'a, M: Loadable> Call<'a, M> {
    pub fn new(db: &Db, action: Action) -> Result<Self> {
        let audiences = Audiences::of(db, M::descriptor(), action)?;
        Ok(Self { arguments: Arguments::new(action), target: &(), audiences })
    }

    /// Lets listeners see the text of a read's query or a write's target.
    pub fn describe(&mut self, query: Fragment<'_>) -> Result<()> {
        if !self.audiences.before.is_empty() || !self.audiences.after.is_empty() {
            self.arguments.sql = text_of(query)?;
        }
        Ok(())
    }

    pub fn aim_at(&mut self, target: Fragment<'a>) -> Result<()> {
        self.target = target;
        self.describe(target)
    }

    /// Whether an entity listener needs the rows.
    pub fn wants_snapshots(&self) -> bool {
        self.audiences.entity.iter().any(|audience| !audience.is_empty())
    }

    pub fn run<T: Send + 'static>(
        self,
        db: &mut Db,
        execute: impl FnOnce(&mut Db, &Arguments<M>) -> Result<Outcome>,
        result: impl Fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        // A veto must undo the write, and the locks behind a snapshot must last until it.
        let atomic = self.wants_snapshots() || self.audiences.any(Audience::blocks);
        if atomic && self.arguments.action.writes() {
            db.transaction(|db| self.perform(db, execute, result))
        } else {
            self.perform(db, execute, result)
        }
    }

    fn perform<T: Send + 'static>(
        self,
        db: &mut Db,
        execute: impl FnOnce(&mut Db, &Arguments<M>) -> Result<Outcome>,
        result: impl Fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        let Self { mut arguments, target, audiences: Audiences { before, after, entity } } = self;
        let action = arguments.action;
        let event = Payload { target, ..query_event(Phase::Before, &mut arguments, None) };
        before.call_blocking(db, event)?;

        let outcome = execute(db, &arguments)?;
        let value = result(&outcome)?;

        let verb = match action {
            Action::Upsert if outcome.replaced.is_empty() => Some(Action::Created),
            _ => action.verbs().last().copied(),
        };
        for (heard, audience) in action.verbs().iter().zip(entity) {
            if Some(*heard) == verb && !audience.is_empty() {
                fire_entity_events::<M>(db, *heard, audience, &outcome)?;
            }
        }

        after.call_blocking(db, query_event(Phase::After, &mut arguments, Some(&value)))?;
        if after.follows_commit() {
            let copy = result(&outcome)?;
            db.after_commit(move |db| {
                after.call_background(db, query_event(Phase::After, &mut arguments, Some(&copy)));
            });
        }
        Ok(value)
    }
}

fn query_event<'a, M: Loadable>(
    phase: Phase,
    arguments: &'a mut Arguments<M>,
    result: Option<&'a dyn Any>,
) -> Payload<'a> {
    let topic = Topic::Model(Name { phase, model: M::descriptor(), action: arguments.action });
    Payload { arguments: Some(arguments), result, ..Payload::of(topic) }
}

/// A row before and after.
struct Snapshots<M>(Option<M>, Option<M>);

impl<M: Loadable> Snapshots<M> {
    fn event(&self, verb: Action) -> Payload<'_> {
        let name = Name { phase: Phase::Entity, model: M::descriptor(), action: verb };
        let [before, after] = [&self.0, &self.1].map(|row| row.as_ref().map(|row| row as &dyn Any));
        Payload { before, after, ..Payload::of(Topic::Model(name)) }
    }
}

fn fire_entity_events<M: Loadable>(
    db: &mut Db,
    verb: Action,
    audience: Audience,
    outcome: &Outcome,
) -> Result<()> {
    let mut kept = Vec::new();
    for (nth, row) in outcome.rows.iter().enumerate() {
        let row = Some(M::from_row(row)?);
        let snapshots = match verb {
            Action::Deleted => Snapshots(row, None),
            _ => Snapshots(outcome.replaced.get(nth).map(M::from_row).transpose()?, row),
        };
        audience.call_blocking(db, snapshots.event(verb))?;
        if audience.follows_commit() {
            kept.push(snapshots);
        }
    }
    if !kept.is_empty() {
        db.after_commit(move |db| {
            for snapshots in kept {
                audience.call_background(db, snapshots.event(verb));
            }
        });
    }
    Ok(())
}

impl Outcome {
    pub fn all<M: Loadable>(&self) -> Result<Vec<M>> {
        Ok(self.rows.iter().map(M::from_row).collect::<QueryResult<_>>()?)
    }

    pub fn first_row(&self) -> QueryResult<&Row> {
        self.rows.first().ok_or(diesel::NotFound)
    }

    pub fn one<M: Loadable>(&self) -> Result<M> {
        Ok(M::from_row(self.first_row()?)?)
    }
}

/// The error of an operation on one row that was aimed at several.
pub fn several_rows(model: &Descriptor, action: Action, instead: &str) -> Error {
    Error::Invalid(format!(
        "`{}.{action}` is for one row, and several match: narrow the filter, or use `{instead}`",
        model.model
    ))
}
