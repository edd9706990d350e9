//! One subscription in one worker: taking its lease, and starting over when anything changes.

use std::sync::Arc;

use super::concurrent::Concurrent;
use super::progress::Progress;
use super::serial::Serial;
use super::subscriber::Target;
use super::{Feed, Subscriber};
use crate::error::{Error, Result};
use crate::event::AnyEvent;
use crate::jobs::{Claimer, Services, reap};
use crate::runtime::{Inbox, Lease, Runtime};

#[derive(Clone)]
pub struct Lane {
    pub subscriber: Arc<Subscriber>,
    pub runtime: Arc<Runtime>,
    pub services: Services,
    pub feed: Feed,
    pub inbox: Arc<Inbox>,
}

/// Why a session ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// What it knew is out of date.
    Restart,
    /// Another worker should have the subscription.
    HandOver,
    Stop,
}

impl Lane {
    /// What its problems are reported under.
    pub fn part(&self) -> String {
        self.subscriber.purpose().to_string()
    }

    /// The same lane, for the thread that has this runtime.
    pub fn on_thread(&self, runtime: &Arc<Runtime>) -> Self {
        let feed = self.feed.through(runtime.store.clone());
        Self { runtime: runtime.clone(), feed, ..self.clone() }
    }

    /// Works until the worker stops.
    pub fn run(&self) {
        self.runtime.whenever_leased(self.subscriber.purpose(), &self.inbox, |lease| {
            let kind = self.subscriber.job_kind();
            let claimer = Claimer::new(
                &self.runtime,
                &self.inbox,
                lease.token,
                kind,
                self.subscriber.retry(),
            );
            match &self.subscriber.target {
                Target::Call { batch, .. } => {
                    let mut concurrent = Concurrent::new(self, lease, claimer, *batch);
                    self.hold(lease, |progress| concurrent.session(progress));
                }
                Target::InTransaction(_) => {
                    let mut serial = Serial::new(self, lease, claimer);
                    self.hold(lease, |progress| serial.session(progress));
                }
            }
        });
    }

    fn hold<'a>(&'a self, lease: &'a Lease, mut session: impl FnMut(Progress<'a>) -> Result<End>) {
        let mut after_crash = lease.after_crash;
        self.inbox.take_hand_over();
        while !self.runtime.is_stopping() && !lease.is_lost() {
            let ended = self.begin(lease, &mut after_crash).and_then(&mut session);
            match ended {
                Ok(End::Restart) => {}
                Ok(End::HandOver | End::Stop) => return,
                Err(error) => self.runtime.setback(&self.part(), &error),
            }
        }
    }

    fn begin<'a>(&'a self, lease: &'a Lease, after_crash: &mut bool) -> Result<Progress<'a>> {
        let progress = Progress::begin(self, lease, *after_crash)?.ok_or_else(|| {
            Error::Invalid("it was forgotten or renamed: restart the app to store it again".into())
        })?;
        *after_crash = false;
        reap(&self.runtime)?;
        Ok(progress)
    }

    /// Call after each round of a session that had no error. That alone is no progress: the error
    /// that ended the last session may come only with the first acknowledgement.
    pub(super) fn note_round(&self, progress: &Progress<'_>) {
        if progress.is_getting_on() {
            self.runtime.recovered(&self.part());
        }
    }

    /// Whether the session should end, and why.
    pub(super) fn end(&self, progress: &Progress<'_>, lease: &Lease) -> Option<End> {
        if self.runtime.is_stopping() || lease.is_lost() {
            Some(End::Stop)
        } else if self.inbox.take_hand_over() {
            Some(End::HandOver)
        } else {
            progress.is_outdated().then_some(End::Restart)
        }
    }

    pub(super) fn span(&self, event: &AnyEvent, attempt: i32) -> tracing::Span {
        let subscription = &self.subscriber.name;
        tracing::info_span!("deliver", subscription, event = event.name(), id = event.id(), attempt)
    }

    pub(super) fn count(&self, delivered: u64, failed: u64) {
        let count = |metric, events| {
            if events > 0 {
                metrics::counter!(metric, "subscription" => self.subscriber.name.clone())
                    .increment(events);
            }
        };
        count("protobase_deliveries_total", delivered);
        count("protobase_delivery_failures_total", failed);
    }
}
