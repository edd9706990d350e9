//! Delivering on a crew of threads, while this one reads the log and stores what happened.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::deferred::Why;
use super::delivery::Delivery;
use super::lane::{End, Lane};
use super::progress::{CAREFUL_STEP, Progress};
use super::subscriber::Target;
use super::window::{Report, Task, Window};
use crate::error::Result;
use crate::jobs::{Claim, Claimer, Context, Finished};
use crate::runtime::{Crew, Lease, Outcome, TICK};

/// A delivery that takes longer is stored as a running job, so that the cursor moves on.
const SLOW: Duration = Duration::from_secs(1);

/// A delivery that takes longer keeps the subscription with this worker until it ends.
const HAND_OVER: Duration = Duration::from_secs(20);

pub struct Concurrent<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    crew: Crew<Window>,
    claimer: Claimer<'a>,
    /// The jobs of each slow task, by ticket, with their records.
    slow: HashMap<u64, Vec<(Claim, u64)>>,
    /// Outcomes that are not stored yet.
    finished: Vec<Finished>,
    /// The records of the successes among them, which may have no job left.
    succeeded: Vec<u64>,
    crowded_since: Option<Instant>,
}

fn deliver(lane: &Lane, task: &Task) -> Outcome {
    let Lane { subscriber, services, runtime, .. } = lane;
    let (deliveries, attempts) = match task {
        Task::Fresh { deliveries, .. } => (&deliveries[..], 1),
        Task::Retry(job, delivery) => {
            (std::slice::from_ref(delivery.as_ref().map_err(Clone::clone)?), job.attempts)
        }
    };
    let mut events = Vec::with_capacity(deliveries.len());
    for delivery in deliveries {
        delivery.resolve(&subscriber.selection, &mut events)?;
    }
    let (Some(first), Target::Call { call, .. }) = (events.first(), &subscriber.target) else {
        return Ok(());
    };
    let _span = lane.span(first, attempts).entered();
    runtime.attempt(|| call(&events, &Context::new(services, runtime, attempts)))
}

impl<'a> Concurrent<'a> {
    pub fn new(lane: &'a Lane, lease: &'a Arc<Lease>, claimer: Claimer<'a>, batch: usize) -> Self {
        let (subscriber, shared) = (&lane.subscriber, lane.clone());
        let crew = Crew::new(
            &subscriber.name,
            subscriber.options.concurrency,
            subscriber.spacing,
            lease.clone(),
            lane.inbox.signal.clone(),
            Window::new(subscriber.ordered, batch),
            move |task| deliver(&shared, task),
        );
        Self {
            lane,
            lease,
            crew,
            claimer,
            slow: HashMap::new(),
            finished: Vec::new(),
            succeeded: Vec::new(),
            crowded_since: None,
        }
    }

    pub fn session(&mut self, mut progress: Progress<'_>) -> Result<End> {
        let ended = self.deliver_until_end(&mut progress);
        self.crew.with(|window, _| window.open = false);
        self.wind_down(&mut progress, ended?)
    }

    fn deliver_until_end(&mut self, progress: &mut Progress<'_>) -> Result<End> {
        self.give_back_retries()?;
        progress.isolate_culprit()?;
        let held = progress.held(None)?;
        self.crew.with(|window, _| {
            window.restart(held, |ticket| self.slow.contains_key(&ticket));
            window.open = !progress.paused;
        });
        loop {
            match self.lane.end(progress, self.lease) {
                Some(End::HandOver) if self.longest_running() > HAND_OVER => {}
                Some(end) => return Ok(end),
                None => {}
            }
            self.store_report(progress, false)?;
            if !progress.paused {
                self.claim_retries(progress)?;
            }
            match self.crew.exhaustion(self.lane.subscriber.options.timeout) {
                Some(problem) => self.lane.runtime.report(&self.lane.part(), problem),
                None => self.lane.note_round(progress),
            }
            if progress.paused || !self.refill(progress)? {
                self.lane.inbox.signal.wait(TICK);
            }
        }
    }

    /// Waits for what runs, and leaves the cursor so that nothing is delivered twice.
    fn wind_down(&mut self, progress: &mut Progress<'_>, end: End) -> Result<End> {
        self.give_back_retries()?;
        while self.must_wait(end) && !self.lane.runtime.is_out_of_time() && !self.lease.is_lost() {
            self.lane.inbox.signal.wait(TICK);
            self.store_report(progress, false)?;
        }
        // The cursor goes first, since jobs are refused when the epoch is what ended the session.
        self.store_report(progress, true)?;
        self.crew.with(|window, running| {
            running.iter().for_each(|run| window.defer_running(&run.task));
            window.defer_passed();
        });
        self.store_report(progress, true)?;
        Ok(if end == End::HandOver && self.claimer.outstanding() > 0 { End::Restart } else { end })
    }

    fn must_wait(&self, end: End) -> bool {
        self.crew.with(|window, running| {
            running.iter().any(|run| match end {
                End::Stop => true,
                End::HandOver => run.since.elapsed() < HAND_OVER,
                End::Restart => window.pending(&run.task).is_some(),
            })
        })
    }

    fn longest_running(&self) -> Duration {
        self.crew
            .with(|_, running| running.iter().map(|run| run.since.elapsed()).max())
            .unwrap_or_default()
    }

    /// Returns whether anything was read.
    fn refill(&mut self, progress: &mut Progress<'_>) -> Result<bool> {
        let (behind, careful) = (progress.is_behind(), progress.is_careful());
        let has_room = self.crew.with(|window, _| {
            window.hungry = behind;
            window.has_room() && !(careful && window.unstarted() > 0)
        });
        if !(behind && has_room) {
            return Ok(false);
        }
        let before = progress.position;
        let deliveries = progress.read(if careful { CAREFUL_STEP } else { usize::MAX })?;
        self.crew.with(|window, _| {
            window.hungry = progress.is_behind();
            window.push(deliveries);
        });
        Ok(progress.position > before)
    }

    fn claim_retries(&mut self, progress: &Progress<'_>) -> Result<()> {
        let threads = self.lane.subscriber.options.concurrency;
        // Retries that hang must leave threads for the records that have not failed.
        let share = if self.crew.with(|window, _| window.unstarted() > 0) {
            threads.div_ceil(2)
        } else {
            threads
        };
        let slow: usize = self.slow.values().map(Vec::len).sum();
        let wanted = (share + slow).saturating_sub(self.claimer.outstanding());
        let claimed = self.claimer.claim(wanted, wanted)?;
        if !claimed.is_empty() {
            let tasks = Vec::from_iter(claimed.into_iter().map(|job| {
                let delivery = Delivery::from_payload(&job.payload, &progress.edition);
                Task::Retry(job, delivery)
            }));
            self.crew.with(|window, _| window.retries.extend(tasks));
        }
        Ok(())
    }

    fn give_back_retries(&mut self) -> Result<()> {
        let unstarted = self.crew.with(|window, _| std::mem::take(&mut window.retries));
        self.claimer.give_back(unstarted.iter().filter_map(|task| match task {
            Task::Retry(job, _) => Some(job.claim.id),
            Task::Fresh { .. } => None,
        }))
    }

    /// Takes the window's report, and how far the cursor can go with it.
    fn take_report(&mut self, progress: &Progress<'_>) -> (Report, i64) {
        self.crew.abandon_overdue(self.lane.subscriber.options.timeout);
        self.crew.with(|window, running| {
            let crowded = window.is_crowded() && progress.is_behind();
            self.crowded_since = crowded.then(|| self.crowded_since.unwrap_or_else(Instant::now));
            let make_room = self.crowded_since.is_some_and(|since| since.elapsed() > SLOW);
            for run in running.iter().filter(|run| make_room || run.since.elapsed() > SLOW) {
                window.defer_running(&run.task);
            }
            if make_room {
                window.defer_passed();
            }
            let done = window.done_through(running.iter().map(|run| &*run.task), progress.position);
            (std::mem::take(&mut window.report), done)
        })
    }

    fn store_report(&mut self, progress: &mut Progress<'_>, checkpoint: bool) -> Result<()> {
        let (mut report, done) = self.take_report(progress);
        self.lane.count(report.delivered, report.failed);
        self.finished.append(&mut report.finished);
        self.succeeded.append(&mut report.succeeded);
        let grouped = self.lane.subscriber.ordered;
        for (ticket, outcome) in report.finished_slow {
            for (claim, record) in self.slow.remove(&ticket).into_iter().flatten() {
                self.succeeded.extend((grouped && outcome.is_ok()).then_some(record));
                self.finished.push(Finished {
                    claim,
                    attempts: 1,
                    grouped,
                    outcome: outcome.clone(),
                });
            }
        }
        if !report.deferred.is_empty()
            || progress.wants_checkpoint(done)
            || (checkpoint && done > progress.cursor)
        {
            let ids = progress.acknowledge(done, &report.deferred)?;
            for (deferred, id) in report.deferred.iter().zip(ids) {
                if let Why::Slow { ticket, .. } = deferred.why {
                    let claim = self.claimer.adopt(id);
                    self.slow.entry(ticket).or_default().push((claim, deferred.delivery.record()));
                }
            }
        }
        if let Some((failure, read_under)) = &report.last_failure {
            progress.note(failure, read_under.unwrap_or(progress.edition.epoch))?;
        }
        self.settle(progress)
    }

    fn settle(&mut self, progress: &Progress<'_>) -> Result<()> {
        self.claimer.settle(&mut self.finished)?;
        if !self.succeeded.is_empty() {
            let held = progress.held(Some(&self.succeeded))?;
            let free = self.succeeded.drain(..).filter(|record| !held.contains(record));
            self.crew.with(|window, _| window.release(free));
        }
        Ok(())
    }
}
