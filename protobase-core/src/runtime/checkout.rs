//! Connections for handlers' own use.

use std::time::Instant;

use crossbeam_channel::RecvTimeoutError;

use super::{Runtime, TICK};
use crate::error::{Error, Result};
use crate::store::PooledConnection;

const PART: &str = "connecting a handler";

impl Runtime {
    /// The pool pings what it lends. That happens on another thread, so that a silent connection
    /// holds the handler up for seconds and not until its timeout.
    pub fn check_out(&self) -> Result<PooledConnection> {
        let mut helper = self.shared.idle_helpers.lock().pop().unwrap_or_default();
        let (began, timeout) = (Instant::now(), self.store.pool().connection_timeout());
        loop {
            let caller = self.watchdog.caller(PART);
            let store = self.store.watched(&self.watchdog.calls, &caller);
            let answer =
                helper.start("protobase-checkout", move || store.connection_for_handler())?;
            while !caller.is_abandoned() {
                match answer.recv_timeout(TICK) {
                    Ok(Err(_)) if caller.is_abandoned() => {}
                    Ok(outcome) => {
                        self.shared.idle_helpers.lock().push(helper);
                        return outcome;
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(Error::Connection("the pool panicked".into()));
                    }
                }
            }
            helper.abandon();
            if began.elapsed() > timeout {
                let why = format!("none of the pool's connections answered within {timeout:?}");
                return Err(Error::Connection(why));
            }
        }
    }
}
