//! Fenced leases: the right to do one piece of work, for as long as heartbeats arrive.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Double, Text};
use parking_lot::Mutex;

use crate::error::Result;
use crate::store::{Store, WithRows};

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

    /// Takes the lease unless it is held. `serves` tells other workers what this one could take.
    pub fn acquire(&self, name: &str, serves: &[String]) -> Result<Option<Arc<Lease>>> {
        let asked_at = Instant::now();
        let query = (self.store.sql(include_str!("acquire.sql")))
            .bind::<Text, _>(name)
            .bind::<Text, _>(&self.holder)
            .bind::<Array<Text>, _>(serves)
            .bind::<Double, _>(self.duration.as_secs_f64())
            .rows::<(BigInt, Bool)>();
        let acquired = self.store.run(|conn| query.get_result(conn).optional())?;
        Ok(acquired.map(|(token, after_crash)| {
            tracing::debug!(lease = name, token, after_crash, "acquired");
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
