//! Erasing, in the order that changes flow, so that none slips ahead of it.

mod notices;
mod rewrite;
mod subject;

use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};
use notices::Notices;
use rewrite::Rewriter;
use serde::{Deserialize, Serialize};
use subject::Subject;

use super::Operator;
use super::operator::fetch;
use crate::error::Result;
use crate::history::RecordKey;
use crate::resource::Resource;
use crate::store::LIMIT_IDLING;
use crate::store::catalog::Catalog;

/// How long running workers get to deliver what is about to be erased.
const GRACE: Duration = Duration::from_secs(10);

/// What to [erase](Operator::erase).
#[derive(Debug, Clone)]
pub struct Erasure(Request);

#[derive(Debug, Clone)]
enum Request {
    Record(String, RecordKey),
    Actor(String),
}

impl Erasure {
    /// Every stored change of a record.
    pub fn of<R: Resource>(key: &R::Key) -> Self {
        Self(Request::Record(R::descriptor().name.clone(), RecordKey::of::<R>(key)))
    }

    /// The same without the model. Each part of the key is written as PostgreSQL reads it.
    pub fn record(resource: &str, key: &[impl AsRef<str>]) -> Self {
        Self(Request::Record(resource.into(), RecordKey::text(key)))
    }

    /// An actor's id and roles. The changes stay, as made by the actor `[erased]`.
    pub fn actor(id: &str) -> Self {
        Self(Request::Actor(id.into()))
    }
}

/// How many items were deleted or rewritten in each place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Erased {
    /// Captured rows that were not dispatched yet.
    pub outbox: u64,
    /// Entries of history.
    pub history: u64,
    /// Changes in the log.
    pub log: u64,
    /// Retries and dead letters.
    pub jobs: u64,
    /// The `<resource>.erased` events that subscriptions have yet to take.
    pub notices: u64,
}

impl Operator {
    /// Erases a record or an actor from the outbox, history, the log and deliveries' jobs.
    ///
    /// The app's own tables and jobs are left alone. Running workers first get up to 10 seconds to
    /// deliver a record's pending changes, so that subscribers hear of its deletion. One that still
    /// lacks any gets [`<resource>.erased`](crate::Subscription::on_erased) instead. If the call is interrupted, make it again.
    pub fn erase(&self, erasure: &Erasure) -> Result<Erased> {
        self.erase_with_progress(erasure, |_, _| ())
    }

    /// As [`erase`](Self::erase), reporting how many of the log's changes are searched, of how many.
    #[doc(hidden)]
    pub fn erase_with_progress(
        &self,
        erasure: &Erasure,
        progress: impl FnMut(u64, u64),
    ) -> Result<Erased> {
        let catalog = Catalog::load(&self.store)?;
        let subject = self.subject(erasure, &catalog)?;
        if let Subject::Record { resources, key, .. } = &subject
            && let Some(resource) = resources.first()
        {
            self.await_delivery(resource, key)?;
        }
        // Only the fenced steps hold the workers up. The first fence keeps the dispatcher from
        // storing what it has read, and the second keeps a subscription from making jobs of it.
        let store = &self.store;
        let (outbox, notices) =
            self.fenced(|conn| subject.erase_from_outbox(store, conn, &catalog))?;
        let kept_from = notices.as_ref().map_or(i64::MAX, Notices::sequence);
        let history = subject.erase_from_history(store, &catalog, kept_from)?;
        let rewriter = Rewriter { store, subject: &subject, notices };
        let log = rewriter.log(progress)?;
        self.fenced(|_| Ok(()))?;
        let jobs = rewriter.jobs()?;
        // The third keeps a delivery that is still running from storing an error that quotes it, and
        // makes the record's new changes wait behind its notices.
        self.fenced(|conn| {
            rewrite::subscription_errors(store, conn)?;
            notices::release(store, conn, &jobs.notices)
        })?;
        Ok(Erased { outbox, history, log, jobs: jobs.erased, notices: jobs.notices.len() as u64 })
    }

    /// Fails as [`erase`](Self::erase) would on an unknown resource or a malformed key. Erases nothing.
    #[doc(hidden)]
    pub fn check_erasure(&self, erasure: &Erasure) -> Result<()> {
        self.subject(erasure, &Catalog::load(&self.store)?).map(drop)
    }

    fn subject(&self, erasure: &Erasure, catalog: &Catalog) -> Result<Subject> {
        Ok(match &erasure.0 {
            Request::Actor(id) => Subject::Actor(id.clone()),
            Request::Record(resource, key) => Subject::record(&self.store, catalog, resource, key)?,
        })
    }

    fn fenced<T>(&self, work: impl FnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        let fence = self.store.schemas().render("select {changes}.fence()");
        self.store.transaction(|conn| {
            conn.batch_execute(&format!("{LIMIT_IDLING}; {fence}"))?;
            work(conn)
        })
    }

    fn await_delivery(&self, resource: &str, key: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Pending {
            /// Known once the record's changes have left the outbox.
            sequence: Option<i64>,
            delivered: bool,
        }
        let deadline = Instant::now() + GRACE;
        let mut sequence = None;
        while Instant::now() < deadline {
            let query = self.sql(include_str!("pending.sql")).bind::<Text, _>(resource);
            let query = query.bind::<Text, _>(key).bind::<Nullable<BigInt>, _>(sequence);
            let pending: Pending = fetch(&self.store, query)?;
            if pending.delivered {
                break;
            }
            sequence = pending.sequence;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
