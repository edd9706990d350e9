//! Fenced leases: the right to do one piece of work, for as long as heartbeats arrive and the work
//! makes progress.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Double, Nullable, Text};
use parking_lot::Mutex;

use crate::error::Result;
use crate::store::{Store, WithRows};

/// The piece of work that a lease is for.
#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    /// The worker's jobs are claimed under it, and others know of the worker by it.
    Worker,
    /// One dispatcher works at a time.
    Dispatch,
    Subscription(&'a str),
}

impl std::fmt::Display for Purpose<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Worker => f.write_str("worker"),
            Self::Dispatch => f.write_str("dispatch"),
            Self::Subscription(name) => write!(f, "subscription:{name}"),
        }
    }
}

/// What a worker tells the others that it can take on.
#[derive(Debug, serde::Serialize)]
#[serde(tag = "purpose", rename_all = "lowercase")]
pub enum Offer<'a> {
    /// `breadth` is how many declared events its build gives the subscription.
    Subscription {
        name: &'a str,
        breadth: usize,
    },
    Schedule {
        name: &'a str,
        rule: &'a str,
    },
}

/// A held lease. Dropped without [`Leases::release`], it runs out as after a crash.
#[derive(Debug)]
pub struct Lease {
    pub token: i64,
    /// The previous holder never released it.
    pub after_crash: bool,
    /// `None` once it is given up or another worker has it.
    valid_until: Mutex<Option<Instant>>,
}

impl Lease {
    /// Whether nobody else can have it now. False while heartbeats do not get through.
    pub fn is_valid(&self) -> bool {
        self.valid_until.lock().is_some_and(|until| Instant::now() < until)
    }

    pub fn is_lost(&self) -> bool {
        self.valid_until.lock().is_none()
    }
}

/// The leases of one worker.
#[derive(Clone)]
pub struct Leases {
    store: Store,
    pub holder: String,
    pub duration: Duration,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    held: Vec<Weak<Lease>>,
    /// Tokens for the next heartbeat to end.
    given_up: Vec<i64>,
    /// The first and the last heartbeat of those that have got through in a row.
    renewed: Option<(Instant, Instant)>,
}

impl Leases {
    /// The holder's name ends in `worker`, by which others tell whose a labelled session is.
    pub fn new(store: Store, worker: &str, duration: Duration) -> Self {
        let host = gethostname::gethostname();
        let holder = format!("{}/{}/{worker}", host.to_string_lossy(), std::process::id());
        Self { store, holder, duration, state: Arc::default() }
    }

    /// The same leases, reached through another store.
    pub fn through(&self, store: Store) -> Self {
        Self { store, ..self.clone() }
    }

    /// Takes the lease unless it is held.
    pub fn acquire(
        &self,
        purpose: Purpose<'_>,
        offers: &[Offer<'_>],
    ) -> Result<Option<Arc<Lease>>> {
        let asked_at = Instant::now();
        let (stored_purpose, name) = match purpose {
            Purpose::Worker => ("worker", self.holder.as_str()),
            Purpose::Dispatch => ("dispatch", ""),
            Purpose::Subscription(name) => ("subscription", name),
        };
        let query = (self.store)
            .sql("select lease_token, after_crash from {jobs}.acquire($1, $2, $3, $4, $5::json)")
            .bind::<Text, _>(stored_purpose)
            .bind::<Text, _>(name)
            .bind::<Text, _>(&self.holder)
            .bind::<Double, _>(self.duration.as_secs_f64())
            .bind::<Text, _>(serde_json::json!(offers).to_string())
            .rows::<(Nullable<BigInt>, Bool)>();
        let (token, after_crash): (Option<i64>, _) =
            self.store.run(|conn| query.get_result(conn))?;
        Ok(token.map(|token| {
            tracing::debug!(lease = %purpose, token, after_crash, "acquired");
            let valid_until = Mutex::new(Some(asked_at + self.duration));
            let lease = Arc::new(Lease { token, after_crash, valid_until });
            self.state.lock().held.push(Arc::downgrade(&lease));
            lease
        }))
    }

    pub fn release(&self, lease: &Lease) {
        *lease.valid_until.lock() = None;
        let query = self
            .store
            .sql("delete from {jobs}.leases where token = $1")
            .bind::<BigInt, _>(lease.token);
        if let Err(error) = self.store.run(|conn| query.execute(conn)) {
            tracing::warn!(%error, "a lease could not be released, and will run out instead");
        }
    }

    /// Ends a lease without waiting for the database. The next heartbeat frees it.
    pub fn give_up(&self, lease: &Lease) {
        *lease.valid_until.lock() = None;
        self.state.lock().given_up.push(lease.token);
    }

    /// For how long heartbeats have been getting through.
    pub fn renewed_for(&self) -> Duration {
        let renewed = self.state.lock().renewed.filter(|(_, last)| last.elapsed() < self.duration);
        renewed.map_or(Duration::ZERO, |(first, _)| first.elapsed())
    }

    /// The heartbeat: extends every lease, and stores the worker's problems, in one statement.
    pub fn renew(&self, conn: &mut PgConnection, problems: &[String]) -> Result<()> {
        let (held, given_up) = {
            let mut state = self.state.lock();
            state.held.retain(|lease| lease.upgrade().is_some_and(|lease| !lease.is_lost()));
            (Vec::from_iter(state.held.iter().filter_map(Weak::upgrade)), state.given_up.clone())
        };
        let asked_at = Instant::now();
        let query = (self.store.sql(include_str!("renew.sql")))
            .bind::<Array<BigInt>, _>(Vec::from_iter(held.iter().map(|lease| lease.token)))
            .bind::<Array<BigInt>, _>(&given_up)
            .bind::<Double, _>(self.duration.as_secs_f64())
            .bind::<Array<Text>, _>(problems)
            .rows::<(BigInt, Bool)>();
        let found = self.store.run_on(conn, |conn| query.load::<(i64, bool)>(conn));
        let mut state = self.state.lock();
        let before = state.renewed.take().filter(|(_, last)| last.elapsed() < self.duration);
        let is_renewed: HashMap<i64, bool> = found?.into_iter().collect();
        state.renewed = Some((before.map_or(asked_at, |(first, _)| first), asked_at));
        state.given_up.retain(|it| !given_up.contains(it) || is_renewed.get(it) == Some(&false));
        for lease in held {
            let mut valid_until = lease.valid_until.lock();
            *valid_until = match is_renewed.get(&lease.token) {
                Some(true) => valid_until.and(Some(asked_at + self.duration)),
                Some(false) => *valid_until,
                None => None,
            };
        }
        Ok(())
    }
}
