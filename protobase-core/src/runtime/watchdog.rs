//! Telling a call that will never be answered from one that is slow.
//!
//! Once a call is late, the server is asked over another connection what became of it. A wait for a
//! lock is never given up. A statement that seems to run cannot be told from a stopped process, so
//! it is given up late, and each time that this happens the same statement gets twice as long.

use std::collections::{HashMap, VecDeque};
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, Bool, Double, Integer, Nullable, Text};
use parking_lot::Mutex;

use crate::error::Result;
use crate::store::calls::{Backend, Call, CallState, Caller, Calls, Stage};
use crate::store::{Lender, Store, WithRows};

/// With less, a busy machine would pass for a silent connection.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
/// How many times the patience is granted to what may really be working.
const BENEFIT_OF_DOUBT: u32 = 4;
/// What is left of a statement's extra time whenever its part has made progress.
const FORGIVENESS: f64 = 0.9;
const MOST_ABANDONED_TAGS: usize = 256;

/// A statement, or else the time between statements.
type Site = Option<&'static Location<'static>>;

pub struct Watchdog {
    pub calls: Arc<Calls>,
    pub lender: Arc<Lender>,
    /// How long a connection can be silent.
    pub patience: Duration,
    worker: String,
    state: Mutex<State>,
}

struct State {
    /// By part and statement: what its time is multiplied by.
    allowances: HashMap<(String, Site), f64>,
    abandoned_tags: VecDeque<String>,
    abandoned_at: Option<Instant>,
    inspected_at: Instant,
    ticked_at: Instant,
    /// When this process last went on after it was frozen.
    thawed_at: Instant,
}

pub enum Inactivity {
    Late,
    Stuck,
}

/// A row of `inspect.sql`.
#[derive(Queryable)]
struct Session {
    tag: String,
    is_named: bool,
    is_active: bool,
    waits_for_client: bool,
    blocker: Option<i32>,
    unchanged_for: Option<f64>,
}

impl Watchdog {
    /// Half a lease leaves time to replace the heartbeats' connection before any lease ends.
    pub fn new(worker: &str, lender: Arc<Lender>, lease: Duration) -> Self {
        let (now, (allowances, abandoned_tags)) = (Instant::now(), Default::default());
        let state = State {
            allowances,
            abandoned_tags,
            abandoned_at: None,
            inspected_at: now,
            ticked_at: now,
            thawed_at: now,
        };
        let patience = (lease / 2).max(LEAST_PATIENCE);
        Self { calls: Arc::default(), lender, patience, worker: worker.into(), state: state.into() }
    }

    pub fn caller(&self, part: &str) -> Arc<Caller> {
        self.calls.caller(&self.worker, part)
    }

    /// How often the server is asked about late calls.
    pub fn interval(&self) -> Duration {
        self.patience / 5
    }

    /// Whether there is something to ask about, and nobody has asked for this long.
    pub fn wants_inspection(&self, after: Duration) -> bool {
        let State { inspected_at, abandoned_at, .. } = *self.state.lock();
        inspected_at.elapsed() >= after
            && (abandoned_at.is_some_and(|at| at.elapsed() < self.patience)
                || self.awaited().any(|(_, state)| state.since.elapsed() > self.interval()))
    }

    /// Asks the server about the calls, and ends the transactions that nobody will finish.
    pub fn inspect(&self, store: &Store, conn: &mut PgConnection) -> Result<()> {
        let labelled = |query| store.sql(&[include_str!("labelled.sql"), query].concat());
        let query = labelled(include_str!("inspect.sql")).bind::<Text, _>(&self.worker).rows::<(
            Text,
            Bool,
            Bool,
            Bool,
            Nullable<Integer>,
            Nullable<Double>,
        )>();
        let asked_at = Instant::now();
        let sessions: Vec<Session> =
            store.run_as_login(conn, |_| Ok(()), |conn, ()| query.load(conn))?;
        for call in self.calls.under_way() {
            call.update(|state| {
                if state.since < asked_at {
                    observe(state, &call.caller.tag, &sessions);
                }
            });
        }
        let abandoned = {
            let mut state = self.state.lock();
            state.inspected_at = Instant::now();
            Vec::from(state.abandoned_tags.clone())
        };
        let query = labelled(include_str!("end_orphans.sql"))
            .bind::<Array<Text>, _>(abandoned)
            .bind::<Double, _>(self.patience.as_secs_f64());
        let live = store.sql(include_str!("live_workers.sql")).rows::<Text>();
        if let Err(error) = store.run_as_login(
            conn,
            |conn| live.load::<String>(conn),
            |conn, live| query.bind::<Array<Text>, _>(live).execute(conn),
        ) {
            tracing::warn!(%error, "cannot end the transactions of silent connections");
        }
        Ok(())
    }

    /// The callers whose own calls are silent, each with the reason. Call it several times a second.
    pub fn silent_callers(&self) -> Vec<(Arc<Caller>, String)> {
        let slept = std::mem::replace(&mut self.state.lock().ticked_at, Instant::now()).elapsed();
        if slept > self.patience / 2 {
            // This process was frozen, so the answers may only be unread.
            self.awaited().for_each(|(call, _)| call.update(|it| it.alive_at = Instant::now()));
            self.state.lock().thawed_at = Instant::now();
        }
        self.awaited().for_each(|(call, _)| call.caller.note_activity());
        let silent =
            self.awaited().filter(|(call, state)| !is_handlers(state) && self.is_silent(call));
        silent.map(|(call, state)| (call.caller.clone(), self.describe(&state))).collect()
    }

    pub fn is_silent(&self, call: &Call) -> bool {
        let state = call.state();
        let allowance = self.allowance(&call.caller, Some(call.site));
        let limit = limit(&state, self.patience, allowance, &self.lender);
        limit.is_some_and(|limit| state.alive_at.elapsed() > limit)
    }

    /// Stops waiting for a call. If it was silent, the same statement gets more time from now on.
    pub fn give_up(&self, call: &Arc<Call>) {
        if self.is_silent(call) && !matches!(call.state().stage, Stage::Queue | Stage::Checkout) {
            self.allow_more(&call.caller, Some(call.site));
        }
        self.lender.give_up(call);
    }

    /// Whether a thread is stuck outside any call, as in an event's `match`. `rest` is how long it may
    /// wait for work.
    pub fn judge_inactivity(&self, caller: &Caller, rest: Duration) -> Option<Inactivity> {
        let thawed_for = self.state.lock().thawed_at.elapsed();
        let inactive_for = caller.inactive_for().min(thawed_for).saturating_sub(rest);
        if inactive_for <= self.patience * 2 {
            return None;
        }
        let limit = (self.patience * BENEFIT_OF_DOUBT).as_secs_f64() * self.allowance(caller, None);
        if inactive_for.as_secs_f64() <= limit {
            return Some(Inactivity::Late);
        }
        self.allow_more(caller, None);
        Some(Inactivity::Stuck)
    }

    fn allowance(&self, caller: &Caller, site: Site) -> f64 {
        self.state.lock().allowances.get(&(caller.part.clone(), site)).copied().unwrap_or(1.0)
    }

    fn allow_more(&self, caller: &Caller, site: Site) {
        *self.state.lock().allowances.entry((caller.part.clone(), site)).or_insert(1.0) *= 2.0;
    }

    pub fn abandon(&self, caller: &Arc<Caller>) {
        if !caller.abandon() {
            return;
        }
        let calls = self.awaited().filter(|(call, _)| Arc::ptr_eq(&call.caller, caller));
        calls.for_each(|(call, _)| self.give_up(&call));
        let mut state = self.state.lock();
        state.abandoned_at = Some(Instant::now());
        state.abandoned_tags.push_front(caller.tag.clone());
        state.abandoned_tags.truncate(MOST_ABANDONED_TAGS);
    }

    /// What was slow is behind a part that has made progress.
    pub fn made_progress(&self, part: &str) {
        self.state.lock().allowances.retain(|(its_part, _), allowance| {
            *allowance *= if its_part == part { FORGIVENESS } else { 1.0 };
            *allowance > 1.0
        });
    }

    /// Each part that is held up now, and by what.
    pub fn delays(&self) -> Vec<(String, String)> {
        let is_late = |state: &CallState| match (state.stage, state.backend) {
            (Stage::Queue, _)
            | (_, Backend::Blocked(_) | Backend::Running | Backend::Transferring) => {
                state.since.elapsed() > self.patience * 2
            }
            _ => state.alive_at.elapsed() > self.patience / 2,
        };
        let late = self.awaited().filter(|(_, state)| !is_handlers(state) && is_late(state));
        late.map(|(call, state)| (call.caller.part.clone(), self.describe(&state))).collect()
    }

    fn describe(&self, state: &CallState) -> String {
        let waited = state.since.elapsed().as_secs();
        match (state.stage, state.backend) {
            (Stage::Queue, _) => format!("the pool has had no free connection for {waited}s"),
            (_, Backend::Blocked(process)) => {
                format!("it has waited {waited}s for a lock of PostgreSQL's process {process}")
            }
            (_, Backend::Running | Backend::Transferring) => {
                format!("a statement has run for {waited}s")
            }
            _ => format!("a connection has not answered for {waited}s"),
        }
    }

    fn awaited(&self) -> impl Iterator<Item = (Arc<Call>, CallState)> {
        let with_state = self.calls.under_way().into_iter().map(|call| (call.state(), call));
        with_state.filter(|(state, _)| !state.given_up).map(|(state, call)| (call, state))
    }
}

/// A handler's call is given up by the thread that waits for it.
fn is_handlers(state: &CallState) -> bool {
    matches!(state.stage, Stage::Handler | Stage::HandlerStatement)
}

/// Notes what the server shows of a call.
fn observe(state: &mut CallState, tag: &str, sessions: &[Session]) {
    let concerns = |session: &&Session| match state.stage {
        // Our own statements that wait for locks may be what has used up the pool.
        Stage::Queue => session.blocker.is_some(),
        Stage::Checkout => false,
        Stage::Statement => session.tag == tag,
        Stage::Handler | Stage::HandlerStatement => session.tag == tag && session.is_named,
    };
    let own = Vec::from_iter(sessions.iter().filter(concerns));
    let active = own.iter().filter(|session| session.is_active).map(|it| it.waits_for_client).min();
    state.backend = match (own.iter().find_map(|session| session.blocker), active) {
        (Some(blocker), _) => Backend::Blocked(blocker),
        (None, Some(false)) => Backend::Running,
        (None, Some(true)) => Backend::Transferring,
        (None, None) if own.is_empty() => Backend::Missing,
        (None, None) => Backend::Idle,
    };
    let now = Instant::now();
    let is_alive = match (state.stage, state.backend) {
        (_, Backend::Missing) => false,
        // A handler's time is limited by its timeout.
        (_, Backend::Blocked(_)) | (Stage::Handler, _) => true,
        (Stage::HandlerStatement, Backend::Running | Backend::Transferring) => true,
        _ => false,
    };
    let changes = own.iter().filter_map(|session| {
        now.checked_sub(Duration::try_from_secs_f64(session.unchanged_for?).unwrap_or_default())
    });
    state.alive_at = changes.chain(is_alive.then_some(now)).fold(state.alive_at, Instant::max);
}

/// For how long a call can show no sign of life.
fn limit(
    state: &CallState,
    patience: Duration,
    allowance: f64,
    lender: &Lender,
) -> Option<Duration> {
    let doubtful = patience * BENEFIT_OF_DOUBT;
    let usual = match (state.stage, state.backend) {
        (Stage::Queue, _) => return Some(doubtful),
        (Stage::Checkout, _) => {
            // Connections fall silent together, and the pool's idle ones can only be tried one by one.
            let least = if lender.stuck() > 0 { patience / 2 } else { patience };
            // A ping that was answered late shows a queue, as at a busy PgBouncer.
            return Some((lender.slow_ping() * 2).clamp(least, doubtful));
        }
        (Stage::Handler, Backend::Missing) | (Stage::HandlerStatement, _) => doubtful,
        (Stage::Handler, _) => return None,
        (Stage::Statement, Backend::Unknown | Backend::Missing | Backend::Idle) => patience,
        (Stage::Statement, _) => doubtful,
    };
    Duration::try_from_secs_f64(usual.as_secs_f64() * allowance).ok()
}
