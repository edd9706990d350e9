//! Running the jobs of one kind.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Claimed, Claimer, Context, Finished, Job, JobOptions, Services};
use crate::error::{BoxError, Result};
use crate::runtime::{Crew, Inbox, Lease, Outcome, Runtime, TICK, Work, attempt};

/// Jobs are claimed ahead for about this long, so a quick handler never waits for the database.
const LOOK_AHEAD: Duration = Duration::from_millis(100);
const MOST_AHEAD: usize = 2000;
/// Jobs claimed ahead go back to other workers when nothing has finished for this long.
const STALLED: Duration = Duration::from_secs(1);
/// How often to look for claims that committed without our hearing of it.
const AUDIT: Duration = Duration::from_secs(10);

type Run = dyn Fn(&str, &Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// The code for a kind of job.
pub struct Handler {
    pub kind: &'static str,
    pub options: JobOptions,
    run: Box<Run>,
}

impl Handler {
    pub fn new<J: Job>(
        options: JobOptions,
        handler: impl Fn(J, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let run = move |payload: &str, context: &Context<'_>| {
            // Retried like any failure, since a newer build may read it.
            let job = serde_json::from_str(payload).map_err(|error| {
                // serde's other messages quote the value.
                let why = Some(error.to_string()).filter(|why| why.starts_with("missing field"));
                let why = why.unwrap_or_else(|| {
                    format!("the value before column {} does not fit", error.column())
                });
                format!("the payload is not a `{}` job: {why}", J::KIND)
            })?;
            handler(job, context)
        };
        Self { kind: J::KIND, options, run: Box::new(run) }
    }
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Claimed>,
    finished: Vec<Finished>,
}

impl Work for Queue {
    type Task = Claimed;

    fn has_more(&self) -> bool {
        !self.ready.is_empty()
    }

    fn take(&mut self) -> Option<Claimed> {
        self.ready.pop_front()
    }

    fn finish(&mut self, job: &Claimed, outcome: Outcome) {
        self.finished.push(job.finished(outcome));
    }

    fn needs_attention(&self) -> bool {
        !self.finished.is_empty()
    }
}

pub struct JobLane {
    pub handler: Arc<Handler>,
    pub runtime: Arc<Runtime>,
    pub services: Services,
    pub inbox: Arc<Inbox>,
}

struct Shift<'a> {
    lane: &'a JobLane,
    crew: Crew<Queue>,
    claimer: Claimer<'a>,
    finished: Vec<Finished>,
    progressed_at: Instant,
    audit_at: Instant,
    ahead: usize,
}

impl JobLane {
    /// Works under the worker's lease until that is lost or the worker has stopped.
    pub fn serve(&self, lease: &Arc<Lease>) {
        let Handler { kind, options, .. } = &*self.handler;
        let (handler, runtime, services) =
            (self.handler.clone(), self.runtime.clone(), self.services.clone());
        let run = move |job: &Claimed| {
            let _span =
                tracing::info_span!("job", kind = handler.kind, job.id, job.attempts).entered();
            attempt(|| {
                (handler.run)(&job.payload, &Context::new(&services, &runtime, job.attempts))
            })
        };
        let (threads, signal) = (options.concurrency, self.inbox.signal.clone());
        let mut shift = Shift {
            lane: self,
            crew: Crew::new(
                kind,
                threads,
                Duration::ZERO,
                lease.clone(),
                signal,
                Queue::default(),
                run,
            ),
            claimer: Claimer::new(
                &self.runtime,
                &self.inbox,
                lease.token,
                (*kind).into(),
                &options.retry,
            ),
            finished: Vec::new(),
            progressed_at: Instant::now(),
            audit_at: Instant::now() + AUDIT,
            ahead: 0,
        };
        let part = format!("job {kind}");
        while !lease.is_lost() && !self.runtime.is_out_of_time() {
            match shift.step() {
                Ok(()) => self.runtime.recovered(&part),
                Err(error) => {
                    shift.audit_at = Instant::now();
                    self.runtime.setback(&part, &error);
                }
            }
            if self.runtime.is_stopping() && shift.claimer.outstanding() == 0 {
                break;
            }
            self.inbox.signal.wait(TICK);
        }
    }
}

impl Shift<'_> {
    fn step(&mut self) -> Result<()> {
        let JobLane { handler, runtime, .. } = self.lane;
        self.crew.abandon_overdue(handler.options.timeout);
        self.settle()?;
        let stalled = self.progressed_at.elapsed() > STALLED;
        if stalled {
            self.ahead = 0;
        }
        let unstarted = self.crew.with(|queue, running| {
            let stuck = stalled && running.len() >= handler.options.concurrency;
            if stuck || runtime.is_stopping() {
                std::mem::take(&mut queue.ready)
            } else {
                VecDeque::new()
            }
        });
        if !unstarted.is_empty() || self.audit_at <= Instant::now() {
            self.claimer.give_back(unstarted.iter().map(|job| job.id))?;
            self.audit_at = Instant::now() + AUDIT;
        }
        if !runtime.is_stopping() {
            let room = |places: usize| places.saturating_sub(self.claimer.outstanding());
            let threads = handler.options.concurrency;
            let claimed = self.claimer.claim(room(threads + self.ahead), room(threads))?;
            self.crew.with(|queue, _| queue.ready.extend(claimed));
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.crew.with(|queue, _| self.finished.append(&mut queue.finished));
        let count = self.finished.len();
        if count == 0 {
            return Ok(());
        }
        let failed = self.finished.iter().filter(|job| job.outcome.is_err()).count();
        self.claimer.settle(&mut self.finished)?;

        let kind = self.lane.handler.kind;
        metrics::counter!("protobase_jobs_total", "kind" => kind)
            .increment((count - failed) as u64);
        metrics::counter!("protobase_job_failures_total", "kind" => kind).increment(failed as u64);
        let at_this_rate = LOOK_AHEAD.div_duration_f64(self.progressed_at.elapsed()) * count as f64;
        // One quick job among slow ones must not make this worker take them all.
        self.ahead = (at_this_rate as usize).min(4 * count).min(MOST_AHEAD);
        self.progressed_at = Instant::now();
        Ok(())
    }
}
