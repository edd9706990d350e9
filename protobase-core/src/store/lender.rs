//! How a worker gets connections from a pool that handlers and requests use too, and some of whose
//! connections may be silent or read-only.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use parking_lot::{Condvar, Mutex};

use super::calls::{Call, Stage};
use super::source::{PooledConnection, Source, discard};
use crate::error::{Error, Result};

/// How long to wait for a pool that cannot connect. The worker tries again by itself, and must be
/// able to stop while the database is down.
const IMPATIENCE: Duration = Duration::from_millis(500);
/// How often a waiting thread looks at the pool, and how often it asks it for one more connection.
const LOOK: Duration = Duration::from_millis(5);
const GROW: Duration = Duration::from_millis(100);
/// Long enough for the connections that were in use to have been idle too.
const SUSPECT_FOR: Duration = Duration::from_secs(30);
/// From when a ping counts as slow, and for how long that is remembered.
const SLOW_PING: Duration = Duration::from_millis(500);
const SLOW_FOR: Duration = Duration::from_secs(30);
/// The reserve is taken only from a pool that has this many places free.
const ROOM_FOR_RESERVE: u32 = 4;

/// What a connection is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Borrower {
    /// The worker's own statements, which alone may have the spare connection.
    Statement,
    /// A `run_in_transaction` handler, which may keep it for long.
    Transaction,
    /// A handler that asks for one. It waits as long as the pool is set to.
    Handler,
}

pub struct Lender {
    source: Arc<Source>,
    /// A connection that handlers and requests cannot take from the worker.
    spare: Mutex<Option<PooledConnection>>,
    spare_is_back: Condvar,
    /// Never used, so that no thread can be stuck on it. If all connections fall silent at once,
    /// closing this one is the only way to make an application's own pool open a new one.
    reserve: Mutex<Option<PooledConnection>>,
    /// The calls that were given up while they held a place in the present pool.
    stuck: Mutex<Vec<Weak<Call>>>,
    suspected_at: Mutex<Option<Instant>>,
    /// When the last slow ping was answered, and how long it took.
    slow_ping: Mutex<Option<(Instant, Duration)>>,
    /// Held during a sweep, or the pool would give the same connection again. They are kept here so
    /// that another thread can return them if the sweep meets a silent one.
    swept: Mutex<Vec<PooledConnection>>,
}

impl Lender {
    pub fn new(source: Arc<Source>) -> Self {
        let (spare, spare_is_back, reserve, stuck, suspected_at, slow_ping, swept) =
            Default::default();
        Self { source, spare, spare_is_back, reserve, stuck, suspected_at, slow_ping, swept }
    }

    /// The spare connection or one from the pool, whichever is free first.
    pub fn lend(&self, call: Option<&Call>, borrower: Borrower) -> Result<PooledConnection> {
        let (began, may_take_spare) = (Instant::now(), borrower == Borrower::Statement);
        let (mut grow_at, mut refusal) = (began, None);
        loop {
            if call.is_some_and(|call| call.caller.is_abandoned()) {
                return Err(abandoned());
            }
            if may_take_spare && let Some(conn) = self.spare.lock().take() {
                return Ok(conn);
            }
            let pool = self.source.pool();
            let mut check_out = || {
                if Instant::now() < grow_at {
                    return pool.try_get();
                }
                grow_at = Instant::now() + GROW;
                let wait = if may_take_spare { Duration::ZERO } else { GROW };
                pool.get_timeout(wait).map_err(|error| keep_telling(&mut refusal, error)).ok()
            };
            let asked_at = Instant::now();
            let conn = match call {
                Some(call) => call.during(Stage::Checkout, check_out),
                None => check_out(),
            };
            if let Some(conn) = conn {
                if asked_at.elapsed() > SLOW_PING {
                    *self.slow_ping.lock() = Some((Instant::now(), asked_at.elapsed()));
                }
                return Ok(conn);
            }
            let longest = match pool.state().connections > self.unusable() {
                _ if borrower == Borrower::Handler => pool.connection_timeout(),
                // The watchdog limits it.
                true if call.is_some() => Duration::MAX,
                true => pool.connection_timeout(),
                false => IMPATIENCE.min(pool.connection_timeout()),
            };
            if let Some(refusal) = refusal.take_if(|_| began.elapsed() > longest) {
                return Err(refusal.into());
            }
            self.spare_is_back.wait_for(&mut self.spare.lock(), LOOK);
        }
    }

    /// How long the last slow ping took, or zero if there was none lately.
    pub fn slow_ping(&self) -> Duration {
        let recent = self.slow_ping.lock().filter(|(at, _)| at.elapsed() < SLOW_FOR);
        recent.map_or(Duration::ZERO, |(_, took)| took)
    }

    /// Takes back a connection that is known to work.
    pub fn take_back(&self, conn: PooledConnection) {
        // A smaller pool would have nothing left beside the heartbeats' connection.
        if self.places() > 2 {
            let mut spare = self.spare.lock();
            if spare.is_none() {
                *spare = Some(conn);
                self.spare_is_back.notify_one();
            }
        }
    }

    /// How many connections the pool can have that are not stuck.
    pub fn places(&self) -> u32 {
        self.source.pool().max_size().saturating_sub(self.stuck())
    }

    pub fn stuck(&self) -> u32 {
        let mut stuck = self.stuck.lock();
        stuck.retain(|call| call.strong_count() > 0);
        stuck.len().try_into().unwrap_or(u32::MAX)
    }

    fn unusable(&self) -> u32 {
        self.stuck() + u32::from(self.reserve.lock().is_some())
    }

    /// Stops waiting for a call. Its connection stays out of the pool until it returns.
    pub fn give_up(&self, call: &Arc<Call>) {
        let before = call.state();
        call.give_up();
        if !before.given_up && before.stage != Stage::Queue {
            self.stuck.lock().push(Arc::downgrade(call));
        }
    }

    pub fn take_reserve(&self) {
        let pool = self.source.pool();
        let in_use = pool.state().connections.saturating_sub(pool.state().idle_connections);
        let has_room = pool.max_size().saturating_sub(in_use) >= ROOM_FOR_RESERVE;
        if has_room && !self.source.is_replaceable() && self.reserve.lock().is_none() {
            let conn = pool.get_timeout(IMPATIENCE).ok();
            *self.reserve.lock() = conn;
        }
    }

    /// Makes room in a pool that has no connection left to give. It never waits.
    pub fn spend_reserve_if_needed(&self) {
        let pool = self.source.pool();
        let state = pool.state();
        if state.idle_connections == 0 && state.connections == pool.max_size() {
            self.reserve.lock().take().into_iter().for_each(discard);
        }
    }

    pub fn is_half_stuck(&self) -> bool {
        self.stuck() >= self.places()
    }

    pub fn wants_another_pool(&self) -> bool {
        self.source.is_replaceable() && self.is_half_stuck()
    }

    pub fn replace_pool(&self) -> Result<()> {
        let Some(old) = self.source.replace()? else { return Ok(()) };
        self.stuck.lock().clear();
        self.spare.lock().take().into_iter().for_each(discard);
        // The stuck threads keep it alive, and its idle connections with it.
        let close = move || std::iter::from_fn(|| old.try_get()).for_each(discard);
        drop(std::thread::Builder::new().name("protobase-old-pool".into()).spawn(close));
        Ok(())
    }

    /// Closes a connection that is broken or read-only. A session keeps the mode that it began in,
    /// and stays with a server that has become a standby.
    pub fn if_writable(&self, mut conn: PooledConnection) -> Option<PooledConnection> {
        if conn.batch_execute(include_str!("end_if_read_only.sql")).is_ok() {
            return Some(conn);
        }
        discard(conn);
        self.suspect_pool();
        None
    }

    /// One connection was broken or read-only, so others may be.
    pub fn suspect_pool(&self) {
        *self.suspected_at.lock() = Some(Instant::now());
    }

    /// While the pool is suspect, closes its idle connections that cannot write.
    pub fn sweep(&self) {
        if self.suspected_at.lock().is_some_and(|at| at.elapsed() < SUSPECT_FOR) {
            let pool = self.source.pool();
            let idle = (0..pool.state().idle_connections).map_while(|_| pool.try_get());
            idle.filter_map(|conn| self.if_writable(conn))
                .for_each(|it| self.swept.lock().push(it));
            self.return_swept();
        }
    }

    pub fn return_swept(&self) {
        let swept = std::mem::take(&mut *self.swept.lock());
        drop(swept);
    }

    /// For a worker that has stopped, since its abandoned threads may keep this alive.
    pub fn return_all(&self) {
        self.spare.lock().take();
        self.reserve.lock().take().into_iter().for_each(discard);
    }
}

pub fn abandoned() -> Error {
    Error::Connection("it did not answer in time, and another thread has taken over".into())
}

/// The pool tells its reason only to the first that asks after each attempt to connect.
fn keep_telling(kept: &mut Option<diesel::r2d2::PoolError>, error: diesel::r2d2::PoolError) {
    if kept.as_ref().is_none_or(|kept| kept.to_string().len() < error.to_string().len()) {
        *kept = Some(error);
    }
}
