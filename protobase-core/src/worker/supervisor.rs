//! Keeping the worker's threads going.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};

use super::Parts;
use super::threads::Threads;
use crate::error::Result;
use crate::runtime::{Helper, Runtime, attempt};
use crate::signal::Signal;

pub const PART: &str = "supervising";
pub const INSPECTING: &str = "inspecting";
const ROUND: Duration = Duration::from_millis(200);

/// Replaces threads until `stop` is raised. It makes no call to the database, so it cannot hang.
pub(super) fn run(parts: &Arc<Parts>, groups: [&Threads; 2], stop: &Signal) {
    let watchdog = &parts.runtime.watchdog;
    let mut replace_pool_at = Instant::now();
    let mut replacing: Option<Receiver<Result<()>>> = None;
    while !stop.wait(ROUND) {
        // It logs and closes connections, both of which run the application's code.
        let _ = attempt(|| {
            for (caller, why) in watchdog.silent_callers() {
                groups.iter().for_each(|threads| threads.abandon(&caller, &why));
                // It may be none of those, but a thread that connects for a handler.
                watchdog.abandon(&caller);
            }
            groups.iter().for_each(|threads| threads.replace_failed(parts));
            watchdog.lender.return_swept();
            watchdog.lender.spend_reserve_if_needed();
            replacing.take_if(|ended| !matches!(ended.try_recv(), Err(TryRecvError::Empty)));
            if replacing.is_none()
                && watchdog.lender.wants_another_pool()
                && replace_pool_at <= Instant::now()
            {
                replace_pool_at = Instant::now() + watchdog.patience;
                let lender = watchdog.lender.clone();
                replacing =
                    Some(Helper::default().start("protobase-pool", move || lender.replace_pool())?);
            }
            Ok(())
        });
    }
}

/// Asks the server about late calls when the monitor does not, as its own call may be the late one.
pub(super) fn inspect(parts: &Parts, runtime: &Arc<Runtime>) {
    let watchdog = &runtime.watchdog;
    while !runtime.is_abandoned() && !parts.monitor.is_stopped() {
        runtime.note_activity();
        if !watchdog.wants_inspection(watchdog.interval() * 3 / 2) {
            runtime.recovered(INSPECTING);
        } else if let Err(error) = inspect_once(runtime) {
            tracing::debug!(%error, "cannot ask the server about late calls");
        }
        parts.inspector.wait(ROUND);
    }
}

/// Not through `with_connection`, whose call would count this connection a second time.
fn inspect_once(Runtime { watchdog, store, .. }: &Runtime) -> Result<()> {
    let mut conn = store.connection()?;
    let outcome = watchdog.inspect(store, &mut conn);
    if outcome.is_ok() {
        watchdog.lender.take_back(conn);
    } else {
        store.return_if_writable(conn);
    }
    outcome
}
