//! A checked subscription.

use std::time::Duration;

use diesel::prelude::*;
use diesel::sql_types::{Array, Nullable, Text};

use super::Spec;
use super::selection::Selection;
use crate::error::{BoxError, Error, Result};
use crate::event::{AnyEvent, Registered};
use crate::jobs::{Context, JobOptions, Retry};
use crate::runtime::Purpose;
use crate::store::{Store, WithRows};

const LONGEST_NAME: usize = 100;
const LARGEST_BATCH: usize = 10_000;

pub type Call = dyn Fn(&[AnyEvent], &Context<'_>) -> Result<(), BoxError> + Send + Sync;
pub type CallInTransaction =
    dyn Fn(&AnyEvent, &mut PgConnection, &Context<'_>) -> Result<(), BoxError> + Send + Sync;

pub enum Target {
    Call { batch: usize, call: Box<Call> },
    InTransaction(Box<CallInTransaction>),
}

impl Target {
    pub fn each(
        handler: impl Fn(&AnyEvent, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let call = move |events: &[AnyEvent], context: &Context<'_>| {
            events.iter().try_for_each(|event| handler(event, context))
        };
        Self::Call { batch: 1, call: Box::new(call) }
    }
}

pub struct Subscriber {
    pub name: String,
    pub(super) selection: Selection,
    pub(super) target: Target,
    pub(super) options: JobOptions,
    /// The least time between two calls.
    pub(super) spacing: Duration,
    pub(super) ordered: bool,
    patterns: String,
    renamed_from: Option<String>,
}

impl Subscriber {
    pub fn new(mut spec: Spec, resources: &[Registered]) -> Result<Self> {
        let name = spec.name.clone();
        let plain = |c: char| c.is_alphanumeric() || "-_./".contains(c);
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(plain) {
            return Err(Error::Invalid(format!(
                "{name:?} cannot name a subscription: use 1 to {LONGEST_NAME} letters, digits and - _ . /"
            )));
        }
        let owner = format!("subscription `{name}`");
        let invalid = |why: &str| Error::Invalid(format!("{owner}: {why}"));
        let selection = Selection::new(&spec, resources).map_err(|why| invalid(&why))?;
        let target = match (spec.targets.pop(), spec.targets.is_empty()) {
            (Some(target), true) => target.map_err(|why| invalid(&why))?,
            (Some(_), false) => {
                return Err(invalid("it has two targets: make a subscription for each"));
            }
            (None, _) => return Err(invalid("it has no target: add `.run(..)` or `.webhook(..)`")),
        };
        let target = spec.on_erased.take().into_iter().fold(target, super::erased::diverted);
        if matches!(target, Target::Call { batch, .. } if !(1..=LARGEST_BATCH).contains(&batch)) {
            return Err(invalid(&format!("a batch holds 1 to {LARGEST_BATCH} events")));
        }
        let spacing = match spec.rate {
            None => Duration::ZERO,
            Some((calls, period)) => (period.checked_div(calls))
                .filter(|spacing| *spacing <= Duration::from_secs(24 * 3600))
                .ok_or_else(|| invalid("a rate limit must allow at least one call a day"))?,
        };
        if matches!(target, Target::InTransaction(_)) && spec.concurrency.is_some_and(|it| it != 1)
        {
            return Err(invalid(
                "`run_in_transaction` takes one event at a time, so `concurrency` cannot apply: \
                 remove it, or use `run`",
            ));
        }
        let options = JobOptions {
            concurrency: spec.concurrency.unwrap_or(spec.options.concurrency),
            retry: spec.retry.unwrap_or(spec.options.retry),
            ..spec.options
        };
        options.check(&owner)?;
        let (patterns, renamed_from) = (super::pattern::join(&spec.patterns), spec.renamed_from);
        Ok(Self {
            name,
            selection,
            target,
            options,
            spacing,
            ordered: !spec.unordered,
            patterns,
            renamed_from,
        })
    }

    /// Stores the subscription. A new one starts at the end of the log.
    pub fn register(&mut self, store: &Store, siblings: &[String]) -> Result<()> {
        let query = (store.sql("select {changes}.subscribe($1, $2, $3, $4, $5, $6)"))
            .bind::<Text, _>(&self.name)
            .bind::<Text, _>(&self.patterns)
            .bind::<Nullable<Text>, _>(&self.renamed_from)
            .bind::<Array<Text>, _>(siblings)
            .bind::<Nullable<Text>, _>(&self.selection.tenant)
            .bind::<Array<Text>, _>(self.selection.resource_names());
        let names: Vec<String> = store.run(|conn| query.rows::<Array<Text>>().get_result(conn))?;
        self.name.clone_from(&names[0]);
        self.selection.names = names;
        Ok(())
    }

    pub fn renamed_from(&self) -> Option<&str> {
        self.renamed_from.as_deref()
    }

    pub fn purpose(&self) -> Purpose<'_> {
        Purpose::Subscription(&self.name)
    }

    pub fn job_kind(&self) -> String {
        job_kind(&self.name)
    }

    /// How many declared events it gets in this build.
    pub fn breadth(&self) -> usize {
        self.selection.breadth()
    }

    pub(super) fn retry(&self) -> &Retry {
        &self.options.retry
    }
}

/// The kind of a subscription's retries and dead letters.
pub fn job_kind(subscription: &str) -> String {
    format!("deliver:{subscription}")
}
