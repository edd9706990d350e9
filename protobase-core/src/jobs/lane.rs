//! Running the jobs of one kind.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Text};
use parking_lot::Mutex;

use super::{Claimed, Claimer, Context, Finished, Job, JobOptions, Services};
use crate::error::{BoxError, Result};
use crate::runtime::{Crew, Inbox, Lease, Outcome, Runtime, TICK, Work};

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
    /// Outcomes on their way to the database.
    settling: Vec<Finished>,
    /// Jobs that will not start here, and that the claimer still counts as its own.
    withdrawn: Vec<i64>,
    /// How often [`JobLane::give_back_idle`] has begun.
    withdrawals: u64,
}

impl Queue {
    fn withdraw_ready(&mut self) {
        self.withdrawn.extend(self.ready.drain(..).map(|job| job.claim.id));
    }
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
    handler: Arc<Handler>,
    services: Services,
    pub inbox: Arc<Inbox>,
    /// With the token of its lease. It outlives a thread that is replaced, so running jobs go on.
    crew: Mutex<Option<(i64, Arc<Crew<Queue>>)>>,
}

struct Shift<'a> {
    lane: &'a JobLane,
    runtime: &'a Runtime,
    crew: Arc<Crew<Queue>>,
    claimer: Claimer<'a>,
    progressed_at: Instant,
    audit_at: Instant,
    ahead: usize,
}

impl JobLane {
    pub fn new(handler: Arc<Handler>, services: Services) -> Self {
        Self { handler, services, inbox: Arc::default(), crew: Mutex::default() }
    }

    /// What its problems are reported under.
    pub fn part(&self) -> String {
        format!("job {}", self.handler.kind)
    }

    /// Works under the worker's lease until that is lost or the worker has stopped.
    pub fn serve(&self, runtime: &Arc<Runtime>, lease: &Arc<Lease>) {
        let Handler { kind, options, .. } = &*self.handler;
        let crew = self.crew_under(runtime, lease);
        let mut claimer =
            Claimer::new(runtime, &self.inbox, lease.token, (*kind).into(), &options.retry);
        crew.with(|queue, running| {
            claimer.inherit(queue.settling.iter().chain(&queue.finished).map(|job| job.claim));
            claimer.inherit(running.iter().map(|run| run.task.claim));
            claimer.inherit(queue.ready.iter().map(|job| job.claim));
        });
        let (now, part) = (Instant::now(), self.part());
        let mut shift = Shift {
            lane: self,
            runtime,
            crew,
            claimer,
            progressed_at: now,
            audit_at: now,
            ahead: 0,
        };
        while !lease.is_lost() && !runtime.is_out_of_time() {
            match shift.step() {
                Ok(()) => match shift.crew.exhaustion(options.timeout) {
                    Some(problem) => runtime.report(&part, problem),
                    None => runtime.recovered(&part),
                },
                Err(error) => {
                    shift.audit_at = Instant::now();
                    runtime.setback(&part, &error);
                }
            }
            if runtime.is_stopping() && shift.claimer.outstanding() == 0 {
                break;
            }
            self.inbox.signal.wait(TICK);
        }
        self.crew.lock().take_if(|_| !runtime.is_abandoned());
    }

    /// Leaves the jobs that this lane has claimed to other workers, when it cannot do so itself.
    /// Those whose handlers run are kept, or they would run twice at once.
    pub fn give_back_idle(
        &self,
        runtime: &Runtime,
        conn: &mut PgConnection,
        lease: &Lease,
    ) -> Result<()> {
        let crew = self.crew.lock().clone().filter(|(token, _)| *token == lease.token);
        let running = crew.map_or_else(Vec::new, |(_, crew)| {
            crew.with(|queue, running| {
                queue.withdraw_ready();
                queue.withdrawals += 1;
                running.iter().map(|run| run.task.claim.id).collect()
            })
        });
        let query = (runtime.store.sql(include_str!("give_back_unlocked.sql")))
            .bind::<BigInt, _>(lease.token)
            .bind::<Text, _>(self.handler.kind)
            .bind::<Array<BigInt>, _>(running);
        runtime.store.run_on(conn, |conn| query.execute(conn)).map(drop)
    }

    fn crew_under(&self, runtime: &Arc<Runtime>, lease: &Arc<Lease>) -> Arc<Crew<Queue>> {
        let mut kept = self.crew.lock();
        if let Some((_, crew)) = kept.as_ref().filter(|(token, _)| *token == lease.token) {
            return crew.clone();
        }
        let (handler, runtime, services) =
            (self.handler.clone(), runtime.clone(), self.services.clone());
        let run = move |job: &Claimed| {
            let (kind, id) = (handler.kind, job.claim.id);
            let _span = tracing::info_span!("job", kind, job.id = id, job.attempts).entered();
            runtime.attempt(|| {
                (handler.run)(&job.payload, &Context::new(&services, &runtime, job.attempts))
            })
        };
        let Handler { kind, options, .. } = &*self.handler;
        let (threads, signal) = (options.concurrency, self.inbox.signal.clone());
        let crew =
            Crew::new(kind, threads, Duration::ZERO, lease.clone(), signal, Queue::default(), run);
        kept.insert((lease.token, Arc::new(crew))).1.clone()
    }
}

impl Shift<'_> {
    /// A thread that was replaced must leave the queue to its successor.
    fn with_queue<T: Default>(&self, access: impl FnOnce(&mut Queue, usize) -> T) -> T {
        self.crew.with(|queue, running| match self.runtime.is_abandoned() {
            true => T::default(),
            false => access(queue, running.len()),
        })
    }

    fn step(&mut self) -> Result<()> {
        let (handler, runtime) = (&self.lane.handler, self.runtime);
        self.crew.abandon_overdue(handler.options.timeout);
        self.settle()?;
        let stalled = self.progressed_at.elapsed() > STALLED;
        if stalled {
            self.ahead = 0;
        }
        let (unstarted, withdrawals) = self.with_queue(|queue, running| {
            let stuck = stalled && running >= handler.options.concurrency;
            if stuck || runtime.is_stopping() {
                queue.withdraw_ready();
            }
            (std::mem::take(&mut queue.withdrawn), queue.withdrawals)
        });
        if !unstarted.is_empty() || self.audit_at <= Instant::now() {
            self.claimer.give_back(unstarted)?;
            self.audit_at = Instant::now() + AUDIT;
        }
        if !runtime.is_stopping() {
            let room = |places: usize| places.saturating_sub(self.claimer.outstanding());
            let threads = handler.options.concurrency;
            let claimed = self.claimer.claim(room(threads + self.ahead), room(threads))?;
            self.with_queue(|queue, _| {
                queue.ready.extend(claimed);
                // They may have been given back before they got here.
                if queue.withdrawals != withdrawals {
                    queue.withdraw_ready();
                }
            });
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let mut finished = self.with_queue(|queue, _| {
            queue.settling.append(&mut queue.finished);
            queue.settling.clone()
        });
        let count = finished.len();
        if count == 0 {
            return Ok(());
        }
        let failed = finished.iter().filter(|job| job.outcome.is_err()).count();
        self.claimer.settle(&mut finished)?;
        self.with_queue(|queue, _| queue.settling.clear());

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
