//! The deliveries that a subscription has read and not finished, and which of them may start.
//!
//! Invariant: a record has at most one delivery running, and once one of its deliveries is a job,
//! every later one becomes a job too, until the record is released.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;

use super::breaker::Breaker;
use super::deferred::{Deferred, Why};
use super::delivery::Delivery;
use crate::jobs::{Claimed, Finished};
use crate::runtime::{Disposition, Failure, Outcome, Work};
use crate::store::Epoch;

/// More is read when fewer than this many are ready, beyond a batch.
const LOW_WATER: usize = 512;
const MOST_WAITING: usize = 4096;
const MOST_BYTES: usize = 4 * 1024 * 1024;

pub enum Task {
    /// First tries, from the log.
    Fresh {
        ticket: u64,
        deliveries: Vec<Delivery>,
    },
    Retry(Claimed, Result<Delivery, Failure>),
}

impl Task {
    /// `None` for a job whose payload cannot be read.
    fn first(&self) -> Option<&Delivery> {
        match self {
            Self::Fresh { deliveries, .. } => deliveries.first(),
            Self::Retry(_, delivery) => delivery.as_ref().ok(),
        }
    }
}

/// A record with a delivery under way.
struct Busy {
    /// The task that has it, or `None` between two.
    ticket: Option<u64>,
    waiting: VecDeque<Delivery>,
}

/// What has happened since the last report.
#[derive(Default)]
pub struct Report {
    /// In order for each record.
    pub deferred: Vec<Deferred>,
    pub finished: Vec<Finished>,
    /// Tasks that were stored as running jobs.
    pub finished_slow: Vec<(u64, Outcome)>,
    /// The records of the ordered jobs in `finished` that succeeded.
    pub succeeded: Vec<u64>,
    /// With the epoch of the change that it may quote.
    pub last_failure: Option<(Failure, Option<Epoch>)>,
    pub delivered: u64,
    pub failed: u64,
}

#[derive(Default)]
pub struct Window {
    ordered: bool,
    batch: usize,
    pub open: bool,
    /// Whether the log has more, so that it is worth asking for it.
    pub hungry: bool,
    pub retries: VecDeque<Task>,
    pub report: Report,
    fresh: VecDeque<Delivery>,
    busy: HashMap<u64, Busy>,
    /// Busy records whose next delivery may start.
    resumed: VecDeque<u64>,
    /// Records that may have a job.
    held: HashSet<u64>,
    /// Running tasks that are stored as jobs.
    slow: HashSet<u64>,
    breaker: Breaker,
    /// The sequence of the last delivery that left `fresh`.
    reached: i64,
    waiting: usize,
    bytes: usize,
    next_ticket: u64,
    /// Tasks from before this are of an earlier session, which is being repeated.
    first_ticket: u64,
}

impl Window {
    pub fn new(ordered: bool, batch: usize) -> Self {
        Self { ordered, batch, ..Self::default() }
    }

    /// Forgets all but the jobs under way: those in `report`, and the slow tasks that were `stored`.
    pub fn restart(&mut self, held: HashSet<u64>, stored: impl Fn(u64) -> bool) {
        let old = std::mem::replace(self, Self::new(self.ordered, self.batch));
        self.slow = old.slow.into_iter().filter(|ticket| stored(*ticket)).collect();
        self.report = Report { deferred: Vec::new(), ..old.report };
        (self.held, self.breaker) = (held, old.breaker);
        (self.next_ticket, self.first_ticket) = (old.next_ticket, old.next_ticket);
    }

    pub fn push(&mut self, deliveries: Vec<Delivery>) {
        self.bytes += deliveries.iter().map(size).sum::<usize>();
        self.fresh.extend(deliveries);
    }

    pub fn has_room(&self) -> bool {
        self.fresh.len() < LOW_WATER + self.batch
            && self.waiting < MOST_WAITING
            && self.bytes < MOST_BYTES
    }

    pub fn unstarted(&self) -> usize {
        self.fresh.len() + self.waiting
    }

    /// Whether nothing can be read or started, because a few busy records fill the window.
    pub fn is_crowded(&self) -> bool {
        self.fresh.is_empty() && !self.has_room()
    }

    /// The first tries among `tasks` that the cursor waits for.
    pub fn pending<'a>(&self, task: &'a Task) -> Option<(u64, &'a [Delivery])> {
        let Task::Fresh { ticket, deliveries } = task else { return None };
        (*ticket >= self.first_ticket && !self.slow.contains(ticket))
            .then_some((*ticket, deliveries))
    }

    /// How far the cursor can go once the deferred deliveries are stored.
    pub fn done_through<'a>(&self, running: impl Iterator<Item = &'a Task>, position: i64) -> i64 {
        let running =
            running.filter_map(|task| self.pending(task)).flat_map(|(_, deliveries)| deliveries);
        let waiting = self.busy.values().filter_map(|busy| busy.waiting.front());
        let sequences = waiting.chain(self.fresh.front()).map(Delivery::sequence);
        sequences.chain(running.map(Delivery::sequence)).min().map_or(position, |first| first - 1)
    }

    /// Makes jobs of a running task and of what waits behind it.
    pub fn defer_running(&mut self, task: &Task) {
        if let Some((ticket, deliveries)) = self.pending(task) {
            self.slow.insert(ticket);
            self.defer(deliveries, |first_of_record| Why::Slow { ticket, first_of_record });
        }
    }

    /// Makes jobs of all that was passed over and is not behind a running task, so that the cursor
    /// can cover all that is done.
    pub fn defer_passed(&mut self) {
        for record in std::mem::take(&mut self.resumed) {
            self.hold(record);
        }
        while self.fresh.front().is_some_and(|next| next.sequence() == self.reached)
            && let Some(delivery) = self.fresh.pop_front()
        {
            self.defer_untried(delivery);
        }
    }

    /// Lets these records' deliveries start again, now that they have no stored job.
    pub fn release(&mut self, records: impl Iterator<Item = u64>) {
        let unstored: HashSet<u64> =
            self.report.deferred.iter().map(|it| it.delivery.record()).collect();
        for record in records.filter(|record| !unstored.contains(record)) {
            self.held.remove(&record);
        }
    }

    fn defer(&mut self, deliveries: &[Delivery], why: impl Fn(bool) -> Why) {
        let mut seen = HashSet::new();
        for delivery in deliveries {
            let why = why(seen.insert(delivery.record()) || !self.ordered);
            self.report.deferred.push(Deferred { delivery: delivery.clone(), why });
        }
        if self.ordered {
            seen.into_iter().for_each(|record| self.hold(record));
        }
    }

    fn hold(&mut self, record: u64) {
        self.held.insert(record);
        for delivery in self.busy.remove(&record).into_iter().flat_map(|busy| busy.waiting) {
            self.waiting -= 1;
            self.defer_untried(delivery);
        }
    }

    fn defer_untried(&mut self, delivery: Delivery) {
        self.bytes -= size(&delivery);
        self.report.deferred.push(Deferred { delivery, why: Why::Untried });
    }

    /// A change that does not decode goes alone, or it would fail the rest of its batch.
    fn fits(&self, batch: &[Delivery], next: Option<&Delivery>) -> bool {
        let is_event = |delivery: &Delivery| matches!(delivery, Delivery::Event(_));
        next.is_some_and(|next| {
            batch
                .first()
                .is_none_or(|first| batch.len() < self.batch && is_event(first) && is_event(next))
        })
    }

    fn fill_from_resumed(&mut self, batch: &mut Vec<Delivery>, ticket: u64) {
        while let Some(&record) = self.resumed.front()
            && self.fits(batch, self.busy[&record].waiting.front())
        {
            self.resumed.pop_front();
            while self.fits(batch, self.busy[&record].waiting.front())
                && let Some(busy) = self.busy.get_mut(&record)
            {
                busy.ticket = Some(ticket);
                batch.extend(busy.waiting.pop_front());
                self.waiting -= 1;
            }
        }
    }

    fn fill_from_fresh(&mut self, batch: &mut Vec<Delivery>, ticket: u64) {
        while self.fits(batch, self.fresh.front())
            && let Some(delivery) = self.fresh.pop_front()
        {
            self.reached = delivery.sequence();
            if !self.ordered {
                batch.push(delivery);
            } else if self.held.contains(&delivery.record()) {
                self.defer_untried(delivery);
            } else {
                let busy = self.busy.entry(delivery.record());
                let busy = busy.or_insert(Busy { ticket: Some(ticket), waiting: VecDeque::new() });
                if busy.ticket == Some(ticket) && busy.waiting.is_empty() {
                    batch.push(delivery);
                } else {
                    busy.waiting.push_back(delivery);
                    self.waiting += 1;
                }
            }
        }
    }

    fn finish_fresh(&mut self, deliveries: &[Delivery], outcome: Outcome) {
        let Err(failure) = outcome else {
            for delivery in deliveries {
                match self.busy.entry(delivery.record()) {
                    Entry::Occupied(busy) if busy.get().waiting.is_empty() => drop(busy.remove()),
                    Entry::Occupied(mut busy) if busy.get().ticket.is_some() => {
                        busy.get_mut().ticket = None;
                        self.resumed.push_back(delivery.record());
                    }
                    _ => {}
                }
            }
            return;
        };
        self.defer(
            deliveries,
            |first| if first { Why::Failed(failure.clone()) } else { Why::Untried },
        );
    }
}

fn size(delivery: &Delivery) -> usize {
    delivery.stored().size()
}

impl Work for Window {
    type Task = Task;

    fn has_more(&self) -> bool {
        let fresh = !self.fresh.is_empty() && self.breaker.allows_fresh();
        self.open && (fresh || !self.resumed.is_empty() || !self.retries.is_empty())
    }

    fn take(&mut self) -> Option<Task> {
        if !self.open {
            return None;
        }
        if let Some(retry) = self.retries.pop_front() {
            return Some(retry);
        }
        let (ticket, mut deliveries) = (self.next_ticket, Vec::with_capacity(1));
        self.next_ticket += 1;
        self.fill_from_resumed(&mut deliveries, ticket);
        if self.breaker.allows_fresh() {
            self.fill_from_fresh(&mut deliveries, ticket);
        }
        self.bytes -= deliveries.iter().map(size).sum::<usize>();
        (!deliveries.is_empty()).then_some(Task::Fresh { ticket, deliveries })
    }

    fn finish(&mut self, task: &Task, outcome: Outcome) {
        let events = match task {
            Task::Fresh { deliveries, .. } => deliveries.len() as u64,
            Task::Retry(..) => 1,
        };
        // Of a batch, nobody knows which event was the hopeless one.
        let outcome = outcome
            .map_err(|it| if events > 1 && it.is_permanent() { Failure::retry(it) } else { it });
        match &outcome {
            Ok(()) => {
                self.report.delivered += events;
                self.breaker.succeeded();
            }
            Err(failure) => {
                self.report.failed += events;
                if let Task::Fresh { deliveries, .. } = task {
                    let now = Instant::now();
                    deliveries
                        .iter()
                        .for_each(|delivery| self.breaker.failed(failure, delivery, now));
                }
                self.open &= failure.disposition != Disposition::Pause;
                let noted = &mut self.report.last_failure;
                if noted.as_ref().is_none_or(|(noted, _)| noted.disposition != Disposition::Pause) {
                    *noted = Some((failure.clone(), task.first().map(Delivery::epoch)));
                }
            }
        }
        match task {
            Task::Retry(job, _) => {
                let succeeded = task.first().filter(|_| job.grouped && outcome.is_ok());
                self.report.succeeded.extend(succeeded.map(Delivery::record));
                self.report.finished.push(job.finished(outcome));
            }
            Task::Fresh { ticket, .. } if !self.slow.is_empty() && self.slow.remove(ticket) => {
                self.report.finished_slow.push((*ticket, outcome));
            }
            Task::Fresh { ticket, .. } if *ticket < self.first_ticket => {}
            Task::Fresh { deliveries, .. } => self.finish_fresh(deliveries, outcome),
        }
    }

    fn needs_attention(&self) -> bool {
        let Report { deferred, finished, finished_slow, .. } = &self.report;
        (self.hungry && self.has_room())
            || !self.open
            || !(deferred.is_empty() && finished.is_empty() && finished_slow.is_empty())
    }
}
