//! Delivering inside the transaction that acknowledges, one event at a time.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use diesel::connection::{AnsiTransactionManager, TransactionManager};
use diesel::prelude::*;
use diesel::sql_types::Text;

use super::breaker::Breaker;
use super::deferred::{Deferred, Why};
use super::delivery::Delivery;
use super::lane::{End, Lane};
use super::progress::Progress;
use super::subscriber::{CallInTransaction, record_of};
use crate::error::{Error, Result};
use crate::jobs::{Claimed, Claimer, Context};
use crate::runtime::{Failure, Lease, Outcome, TICK, attempt};

/// Each event is a savepoint, and past 64 of them in a transaction every other session slows down.
const CHANGES_READ: usize = 48;
/// A transaction takes no further change after this long.
const LONGEST_TRANSACTION: Duration = Duration::from_millis(100);

pub struct Serial<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    claimer: Claimer<'a>,
    call: &'a CallInTransaction,
    /// Records that may have a job.
    held: HashSet<u64>,
    breaker: Breaker,
    next_call: Instant,
}

impl<'a> Serial<'a> {
    pub fn new(
        lane: &'a Lane,
        lease: &'a Lease,
        claimer: Claimer<'a>,
        call: &'a CallInTransaction,
    ) -> Self {
        let (held, breaker) = Default::default();
        Self { lane, lease, claimer, call, held, breaker, next_call: Instant::now() }
    }

    pub fn session(&mut self, mut progress: Progress<'_>) -> Result<End> {
        self.end_stale_transaction()?;
        self.claimer.give_back_all()?;
        progress.isolate_culprit()?;
        self.held = progress.held(None)?;
        let mut queue = VecDeque::new();
        loop {
            if let Some(end) = self.lane.end(&progress, self.lease) {
                return Ok(end);
            }
            let mut worked = false;
            if self.may_call(&progress) {
                for job in self.claimer.claim(1, 1)? {
                    self.retry(&mut progress, &job)?;
                    worked = true;
                }
            }
            if queue.is_empty() && !progress.paused {
                let before = progress.position;
                queue.extend(progress.read(CHANGES_READ)?);
                worked |= progress.position > before;
            }
            if queue.is_empty() && progress.wants_checkpoint(progress.position) {
                progress.acknowledge(progress.position, &[])?;
            } else if !queue.is_empty() && self.may_call(&progress) && self.breaker.allows_fresh() {
                self.deliver(&mut progress, &mut queue)?;
                worked = true;
            }
            if !worked {
                let paced = self.next_call.checked_duration_since(Instant::now());
                self.lane.inbox.signal.wait(paced.map_or(TICK, |wait| wait.min(TICK)));
            }
        }
    }

    fn may_call(&self, progress: &Progress<'_>) -> bool {
        !progress.paused && self.lease.is_valid() && self.next_call <= Instant::now()
    }

    /// Delivers whole changes from the front of the queue, in one transaction.
    fn deliver(
        &mut self,
        progress: &mut Progress<'_>,
        queue: &mut VecDeque<Delivery>,
    ) -> Result<()> {
        let (began_at, mut taken, mut deferred) =
            (Instant::now(), Vec::<Delivery>::new(), Vec::new());
        let mut done = progress.position;
        let committed = self.transaction(|this, conn| {
            while let Some(next) = queue.front() {
                let new_change = taken.last().is_some_and(|last| last.sequence() < next.sequence());
                if new_change
                    && (began_at.elapsed() > LONGEST_TRANSACTION || !this.may_call(progress))
                {
                    done = next.sequence() - 1;
                    break;
                }
                taken.extend(queue.pop_front());
                deferred.extend(this.first_try(conn, &taken[taken.len() - 1])?);
            }
            progress.acknowledge_on(conn, done, &deferred).map(drop)
        })?;
        let failures = || {
            deferred.iter().filter_map(|it: &Deferred| {
                if let Why::Failed(failure) = &it.why { Some(failure) } else { None }
            })
        };
        if committed.is_ok() {
            progress.acknowledged(done);
            self.lane.count((taken.len() - deferred.len()) as u64, failures().count() as u64);
            return failures().next_back().map_or(Ok(()), |failure| progress.note(failure));
        }
        // One of them broke a deferred constraint. As jobs, each gets a transaction of its own.
        self.held
            .extend(taken.iter().map(Delivery::record).filter(|_| self.lane.subscriber.ordered));
        let untried = Vec::from_iter(
            taken.into_iter().map(|delivery| Deferred { delivery, why: Why::Untried }),
        );
        progress.acknowledge(done, &untried).map(drop)
    }

    fn first_try(
        &mut self,
        conn: &mut PgConnection,
        delivery: &Delivery,
    ) -> QueryResult<Option<Deferred>> {
        let why = if self.held.contains(&delivery.record()) {
            Why::Untried
        } else if let Err(failure) = self.call(conn, delivery, 1)? {
            self.breaker.failed(Instant::now());
            self.held.extend(self.lane.subscriber.ordered.then(|| delivery.record()));
            Why::Failed(failure)
        } else {
            return Ok(None);
        };
        Ok(Some(Deferred { delivery: delivery.clone(), why }))
    }

    fn retry(&mut self, progress: &mut Progress<'_>, job: &Claimed) -> Result<()> {
        let mut outcome = Ok(());
        let committed = self.transaction(|this, conn| {
            outcome = match Delivery::from_payload(&job.payload, &progress.edition) {
                Ok(delivery) => this.call(conn, &delivery, job.attempts)?,
                Err(failure) => Err(failure),
            };
            // No row means that another worker has the job, and will make its effects itself.
            if outcome.is_ok() && this.claimer.settle_on(conn, &[job.finished(Ok(()))])? == 0 {
                return Err(diesel::result::Error::RollbackTransaction);
            }
            Ok(())
        })?;
        let Err(failure) = outcome.and(committed) else {
            self.claimer.settled(&[job.finished(Ok(()))]);
            self.lane.count(1, 0);
            if let Some(group) = &job.group
                && progress.held(Some(std::slice::from_ref(group)))?.is_empty()
                && let Some(record) = record_of(group)
            {
                self.held.remove(&record);
            }
            return Ok(());
        };
        self.lane.count(0, 1);
        self.claimer.settle(&mut vec![job.finished(Err(failure.clone()))])?;
        progress.note(&failure)
    }

    /// Runs the handler in a savepoint. The outer error means that the transaction is lost.
    fn call(
        &mut self,
        conn: &mut PgConnection,
        delivery: &Delivery,
        attempts: i32,
    ) -> QueryResult<Outcome> {
        let Lane { subscriber, services, runtime, .. } = self.lane;
        let mut events = Vec::new();
        if let Err(failure) = delivery.resolve(&subscriber.selection, &mut events) {
            return Ok(Err(failure));
        }
        AnsiTransactionManager::begin_transaction(conn)?;
        let outcome = attempt(|| {
            for event in &events {
                let _span = self.lane.span(event, attempts).entered();
                (self.call)(event, conn, &Context::new(services, runtime, attempts))?;
            }
            // This fails if the handler ignored an error that aborted the transaction.
            Ok(AnsiTransactionManager::commit_transaction(conn)?)
        });
        self.next_call = Instant::now() + subscriber.spacing;
        // A panic can leave savepoints of the handler's own open.
        while depth(conn)? > 1 {
            AnsiTransactionManager::rollback_transaction(conn)?;
        }
        if depth(conn)? == 0 {
            return Err(diesel::result::Error::NotInTransaction);
        }
        if outcome.is_ok() {
            self.breaker.succeeded();
        }
        Ok(outcome)
    }

    /// The inner error is that of the COMMIT itself.
    fn transaction(
        &mut self,
        work: impl FnOnce(&mut Self, &mut PgConnection) -> QueryResult<()>,
    ) -> Result<Outcome> {
        let store = &self.lane.runtime.store;
        let tag = (store
            .sql("select set_config('application_name', 'protobase ' || md5($1), true)"))
        .bind::<Text, _>(self.lane.subscriber.lease_name());
        let mut worked = false;
        let ended = store.connection()?.build_transaction().read_committed().run(|conn| {
            tag.execute(conn)?;
            work(self, conn).inspect(|()| worked = true)
        });
        match ended {
            Err(error) if !worked => Err(Error::Database(error)),
            ended => Ok(ended.map_err(Failure::retry)),
        }
    }

    /// A frozen holder's transaction can never commit, but its locks would stop this one's handler.
    fn end_stale_transaction(&self) -> Result<()> {
        let store = &self.lane.runtime.store;
        let query = (store.sql(include_str!("end_stale_transaction.sql")))
            .bind::<Text, _>(self.lane.subscriber.lease_name())
            .bind::<diesel::sql_types::BigInt, _>(self.lease.token);
        store.run(|conn| query.execute(conn)).map(drop)
    }
}

fn depth(conn: &mut PgConnection) -> QueryResult<u32> {
    let depth = AnsiTransactionManager::transaction_manager_status_mut(conn).transaction_depth()?;
    Ok(depth.map_or(0, u32::from))
}
