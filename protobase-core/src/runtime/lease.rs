//! Fenced leases: the right to do one piece of work, for as long as heartbeats arrive.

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
    /// `None` once another worker has it.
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
pub struct Leases {
    store: Store,
    pub holder: String,
    pub duration: Duration,
    held: Mutex<Vec<Weak<Lease>>>,
}

impl Leases {
    pub fn new(store: Store, duration: Duration) -> Self {
        let host = gethostname::gethostname();
        let holder =
            format!("{}/{}/{:08x}", host.to_string_lossy(), std::process::id(), fastrand::u32(..));
        Self { store, holder, duration, held: Mutex::default() }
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
            self.held.lock().push(Arc::downgrade(&lease));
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

    /// The heartbeat: extends every lease in one statement.
    pub fn renew(&self, conn: &mut PgConnection) -> Result<()> {
        let held: Vec<Arc<Lease>> = {
            let mut held = self.held.lock();
            held.retain(|lease| lease.upgrade().is_some_and(|lease| !lease.is_lost()));
            held.iter().filter_map(Weak::upgrade).collect()
        };
        let asked_at = Instant::now();
        let query = (self.store)
            .sql(
                "update {jobs}.leases set expires_at = statement_timestamp() + make_interval(secs => $2) \
                 where token = any ($1) returning token",
            )
            .bind::<Array<BigInt>, _>(held.iter().map(|lease| lease.token).collect::<Vec<_>>())
            .bind::<Double, _>(self.duration.as_secs_f64())
            .rows::<BigInt>();
        let renewed: Vec<i64> = self.store.run_on(conn, |conn| query.load(conn))?;
        for lease in held {
            let mut valid_until = lease.valid_until.lock();
            *valid_until =
                valid_until.and(renewed.contains(&lease.token).then_some(asked_at + self.duration));
        }
        Ok(())
    }
}
