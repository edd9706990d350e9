//! The transaction of a `run_in_transaction` handler.
//!
//! The handler runs on another thread than the one that commits, so a handler that was given up
//! cannot commit, however late it returns.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use diesel::connection::{AnsiTransactionManager as Ansi, TransactionManager};
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool, Text};
use sha2::{Digest, Sha256};

use super::delivery::Delivery;
use super::lane::Lane;
use super::subscriber::Target;
use crate::error::{BoxError, Error, Result};
use crate::jobs::Context;
use crate::runtime::{Failure, Helper, Lease, MOST_ABANDONED, Outcome, TICK};
use crate::store::calls::{Call, Stage};
use crate::store::{PooledConnection, WithRows, report_statements};

/// How a transaction ended.
pub enum Ended {
    Committed,
    /// With the place of the delivery that is to blame.
    Failed(Failure, usize),
    /// The worker has stopped, or has lost the subscription.
    Interrupted,
}

pub struct Transactions<'a> {
    lane: &'a Lane,
    lease: &'a Lease,
    /// Stands for the subscription in `application_name`, which holds only 63 bytes.
    digest: String,
    helper: Helper,
    /// Handlers that were given up and have not returned. Each keeps a connection of the pool.
    hung: Vec<Weak<Call>>,
}

type Returned = (PooledConnection, Outcome);

impl<'a> Transactions<'a> {
    pub fn new(lane: &'a Lane, lease: &'a Lease) -> Self {
        let digest = hex::encode(&Sha256::digest(&lane.subscriber.name)[..12]);
        Self { lane, lease, digest, helper: Helper::default(), hung: Vec::new() }
    }

    /// Why no handler may start now. One more that hangs would starve the application of connections.
    pub fn obstacle(&mut self) -> Option<String> {
        self.hung.retain(|call| call.strong_count() > 0);
        let hung = self.hung.len();
        let too_many =
            || hung >= MOST_ABANDONED || self.lane.runtime.watchdog.lender.is_half_stuck();
        (hung > 0 && too_many()).then(|| {
            format!(
                "it waits for one of {hung} hung handlers to give its connection back: \
                 restart the process, and mend the handler"
            )
        })
    }

    /// Calls the handler for each delivery, then `acknowledge`, and commits. Whatever goes wrong once
    /// the handler has started counts against the event: it may have broken a deferred constraint, or
    /// run into a timeout that ends the session.
    pub fn run(
        &mut self,
        deliveries: Vec<Delivery>,
        attempts: i32,
        acknowledge: impl FnOnce(&mut PgConnection) -> Result<(), BoxError>,
    ) -> Result<Ended> {
        let (runtime, store) = (&self.lane.runtime, &self.lane.runtime.store);
        let mut conn = self.begin()?;
        let call = store.call(Stage::Handler)?.expect("a subscription's thread is watched");
        report_statements(&mut conn, &call);
        let reached = Arc::new(AtomicUsize::new(0));
        let (lane, running, reaching) = (self.lane.clone(), call.clone(), reached.clone());
        let returned = self.helper.start(&self.lane.subscriber.name, move || {
            let outcome = lane.runtime.attempt(|| {
                deliveries.iter().enumerate().try_for_each(|(place, delivery)| {
                    reaching.store(place, SeqCst);
                    handle(&lane, &mut conn, delivery, attempts)
                })
            });
            drop(running);
            (conn, outcome)
        })?;
        let (mut conn, outcome) = match self.wait(&returned, &call, &reached) {
            Ok(returned) => returned,
            Err(ended) => {
                self.give_up(call);
                return Ok(ended);
            }
        };
        drop(call);

        let ending = store.call(Stage::Statement)?;
        let outcome = outcome.and_then(|()| {
            runtime.attempt(|| {
                acknowledge(&mut conn)?;
                Ok(Ansi::commit_transaction(&mut *conn)?)
            })
        });
        let Err(failure) = outcome else { return Ok(Ended::Committed) };
        // The pool closes a connection whose transaction this leaves open.
        let _ = Ansi::rollback_transaction(&mut *conn);
        drop(ending);
        if !store.return_if_writable(conn) && failure.read_only {
            return Err(Error::Connection(failure.message));
        }
        Ok(Ended::Failed(failure, reached.load(SeqCst)))
    }

    fn begin(&self) -> Result<PooledConnection> {
        let store = &self.lane.runtime.store;
        let begin = format!(
            "begin isolation level read committed; set local application_name = '{} {}'",
            store.label().unwrap_or_default(),
            self.digest
        );
        let mut conn = store.connection_for_transaction()?;
        let beginning = store.call(Stage::Statement)?;
        let Err(error) = Ansi::begin_transaction_sql(&mut *conn, &begin) else { return Ok(conn) };
        drop(beginning);
        store.return_if_writable(conn);
        Err(error.into())
    }

    fn wait(
        &self,
        returned: &Receiver<Returned>,
        call: &Call,
        reached: &AtomicUsize,
    ) -> Result<Returned, Ended> {
        let Lane { runtime, subscriber, .. } = self.lane;
        let timeout = subscriber.options.timeout;
        let (mut place, mut since) = (0, Instant::now());
        loop {
            let why = match returned.recv_timeout(TICK.min(timeout)) {
                Ok(returned) => return Ok(returned),
                Err(RecvTimeoutError::Disconnected) => "its thread panicked".into(),
                _ if self.lease.is_lost() || runtime.is_out_of_time() => {
                    return Err(Ended::Interrupted);
                }
                _ if reached.load(SeqCst) != place => {
                    (place, since) = (reached.load(SeqCst), Instant::now());
                    continue;
                }
                _ if since.elapsed() > timeout => format!("still running after {timeout:?}"),
                _ if runtime.watchdog.is_silent(call) => "its connection does not answer".into(),
                _ => {
                    let long = runtime.watchdog.patience * 2;
                    if since.elapsed() > long {
                        let problem = format!("it has waited for its handler for over {long:?}");
                        runtime.report(&self.lane.part(), problem);
                    }
                    continue;
                }
            };
            return Err(Ended::Failed(Failure::retry(why), place));
        }
    }

    fn give_up(&mut self, call: Arc<Call>) {
        self.helper.abandon();
        self.lane.runtime.watchdog.give_up(&call);
        self.hung.push(Arc::downgrade(&call));
        drop(call);
        // The attempt has failed either way, and must be counted.
        if let Err(error) = self.end_stale() {
            tracing::warn!(%error, "cannot end the transaction of a handler that was given up");
        }
    }

    /// The transaction of a frozen holder or a hung handler can never commit, but its locks would
    /// stop the next handler.
    pub fn end_stale(&self) -> Result<()> {
        let store = &self.lane.runtime.store;
        let holds = store
            .sql(include_str!("holds_lease.sql"))
            .bind::<BigInt, _>(self.lease.token)
            .rows::<Bool>();
        let end =
            store.sql(include_str!("end_stale_transaction.sql")).bind::<Text, _>(&self.digest);
        let mut conn = store.connection()?;
        let outcome = store.run_as_login(
            &mut conn,
            |conn| holds.get_result::<bool>(conn),
            |conn, holds| end.bind::<Bool, _>(holds).execute(conn),
        );
        match outcome {
            Ok(_) => self.lane.runtime.watchdog.lender.take_back(conn),
            Err(_) => drop(store.return_if_writable(conn)),
        }
        outcome.map(drop)
    }
}

fn handle(
    lane: &Lane,
    conn: &mut PgConnection,
    delivery: &Delivery,
    attempts: i32,
) -> Result<(), BoxError> {
    let Lane { subscriber, services, runtime, .. } = lane;
    let Target::InTransaction(handler) = &subscriber.target else { return Ok(()) };
    let mut events = Vec::new();
    delivery.resolve(&subscriber.selection, &mut events)?;
    events.iter().try_for_each(|event| {
        let _span = lane.span(event, attempts).entered();
        handler(event, conn, &Context::new(services, runtime, attempts))
    })
}
