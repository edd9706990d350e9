use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::Parts;
use crate::error::{Error, Result};
use crate::runtime::attempt;

/// Threads that can be waited for with a deadline, which a join handle cannot.
#[derive(Default)]
pub struct Threads(Vec<Receiver<()>>);

impl Threads {
    pub fn spawn(
        &mut self,
        name: &'static str,
        parts: &Arc<Parts>,
        work: impl FnOnce(&Parts) + Send + 'static,
    ) -> Result<()> {
        let (alive, ended) = crossbeam_channel::bounded(0);
        let parts = parts.clone();
        let run = move || {
            if let Err(failure) = attempt(|| {
                work(&parts);
                Ok(())
            }) {
                parts.runtime.report(name, format!("its thread ended: {failure}"));
            }
            drop((parts, alive));
        };
        (std::thread::Builder::new().name(format!("protobase-{name}")).spawn(run)).map_err(
            |error| Error::Invalid(format!("cannot start the worker's threads: {error}")),
        )?;
        self.0.push(ended);
        Ok(())
    }

    /// Whether all of them ended in time.
    pub fn join(&self, deadline: Instant) -> bool {
        self.0
            .iter()
            .all(|ended| ended.recv_deadline(deadline) == Err(RecvTimeoutError::Disconnected))
    }
}
