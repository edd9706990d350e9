//! Delivering inside the transaction that acknowledges, one change at a time.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use super::breaker::Breaker;
use super::deferred::{Deferred, Why};
use super::delivery::Delivery;
use super::lane::{End, Lane};
use super::progress::{CAREFUL_STEP, Progress};
use super::transaction::{Ended, Transactions};
use crate::error::Result;
use crate::jobs::{Claimed, Claimer};
use crate::runtime::{Lease, TICK};

pub struct Serial<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    claimer: Claimer<'a>,
    transactions: Transactions<'a>,
    /// Records that may have a job.
    held: HashSet<u64>,
    breaker: Breaker,
    next_call: Instant,
}

impl<'a> Serial<'a> {
    pub fn new(lane: &'a Lane, lease: &'a Lease, claimer: Claimer<'a>) -> Self {
        let ((held, breaker), transactions) = (Default::default(), Transactions::new(lane, lease));
        Self { lane, lease, claimer, transactions, held, breaker, next_call: Instant::now() }
    }

    pub fn session(&mut self, mut progress: Progress<'_>) -> Result<End> {
        self.transactions.end_stale()?;
        self.claimer.give_back_all()?;
        progress.isolate_culprit()?;
        self.held = progress.held(None)?;
        let mut queue = VecDeque::new();
        loop {
            if let Some(end) = self.lane.end(&progress, self.lease) {
                return Ok(end);
            }
            if let Some(obstacle) = self.transactions.obstacle() {
                self.lane.runtime.report(&self.lane.part(), obstacle);
                self.lane.inbox.signal.wait(TICK);
                continue;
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
                queue.extend(progress.read(CAREFUL_STEP)?);
                worked |= progress.position > before;
            }
            if queue.is_empty() && progress.wants_checkpoint(progress.position) {
                progress.acknowledge(progress.position, &[])?;
            } else if !queue.is_empty() && self.may_call(&progress) && self.breaker.allows_fresh() {
                self.deliver_next(&mut progress, &mut queue)?;
                worked = true;
            }
            self.lane.note_round(&progress);
            if !worked {
                let paced = self.next_call.checked_duration_since(Instant::now());
                self.lane.inbox.signal.wait(paced.map_or(TICK, |wait| wait.min(TICK)));
            }
        }
    }

    fn may_call(&self, progress: &Progress<'_>) -> bool {
        let is_due = self.next_call <= Instant::now();
        is_due && !progress.paused && self.lease.is_valid() && !self.lane.runtime.is_stopping()
    }

    /// The cursor counts changes, so the events of one commit together.
    fn deliver_next(
        &mut self,
        progress: &mut Progress<'_>,
        queue: &mut VecDeque<Delivery>,
    ) -> Result<()> {
        let (sequence, record) = (queue[0].sequence(), queue[0].record());
        let change: Vec<_> =
            queue.drain(..queue.partition_point(|it| it.sequence() == sequence)).collect();
        let done = queue.front().map_or(progress.position, |next| next.sequence() - 1);
        let mut deferred = Vec::from_iter(
            change.into_iter().map(|delivery| Deferred { delivery, why: Why::Untried }),
        );
        if self.held.contains(&record) {
            return progress.acknowledge(done, &deferred).map(drop);
        }
        let deliveries = deferred.iter().map(|it| it.delivery.clone()).collect();
        let ended = self.transactions.run(deliveries, 1, |conn| {
            progress.acknowledge_on(conn, done, &[])?;
            Ok(())
        })?;
        self.called(&ended, deferred.len());
        let (failure, reached) = match ended {
            Ended::Committed => {
                progress.acknowledged(done);
                return Ok(());
            }
            Ended::Failed(failure, reached) => (failure, reached),
            Ended::Interrupted => return Ok(()),
        };
        self.breaker.failed(&failure, &deferred[reached].delivery, Instant::now());
        self.held.extend(self.lane.subscriber.ordered.then_some(record));
        deferred[reached].why = Why::Failed(failure.clone());
        // If the commit went through after all, the cursor has moved and this is refused.
        progress.acknowledge(done, &deferred)?;
        progress.note(&failure, progress.edition.epoch)
    }

    fn retry(&mut self, progress: &mut Progress<'_>, job: &Claimed) -> Result<()> {
        let delivery = Delivery::from_payload(&job.payload, &progress.edition);
        let settle = |conn: &mut _| match self.claimer.settle_on(conn, &[job.finished(Ok(()))])? {
            0 => Err("another worker has the job".into()),
            _ => Ok(()),
        };
        let ended = match &delivery {
            Ok(delivery) => self.transactions.run(vec![delivery.clone()], job.attempts, settle)?,
            Err(failure) => Ended::Failed(failure.clone(), 0),
        };
        self.called(&ended, 1);
        match ended {
            Ended::Committed => {}
            Ended::Failed(failure, _) => {
                self.claimer.settle(&mut vec![job.finished(Err(failure.clone()))])?;
                return progress.note(&failure, progress.edition.epoch);
            }
            Ended::Interrupted => return Ok(()),
        }
        self.claimer.settled(&[job.finished(Ok(()))]);
        if let Ok(record) = delivery.map(|delivery| delivery.record())
            && job.grouped
            && progress.held(Some(&[record]))?.is_empty()
        {
            self.held.remove(&record);
        }
        Ok(())
    }

    fn called(&mut self, ended: &Ended, events: usize) {
        let events = u32::try_from(events).unwrap_or(u32::MAX);
        self.next_call = Instant::now() + self.lane.subscriber.spacing * events;
        match ended {
            Ended::Committed => {
                self.breaker.succeeded();
                self.lane.count(events.into(), 0);
            }
            Ended::Failed(..) => self.lane.count(0, 1),
            Ended::Interrupted => {}
        }
    }
}
