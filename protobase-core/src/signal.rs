//! Waking a thread that waits for work.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

/// A wake-up for one waiter. It is kept when nobody waits yet, and several count as one.
#[derive(Debug, Clone)]
pub struct Signal(Sender<()>, Receiver<()>);

impl Default for Signal {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        Self(sender, receiver)
    }
}

impl Signal {
    pub fn raise(&self) {
        // Full means that it is raised already.
        let _ = self.0.try_send(());
    }

    /// Whether it was raised before the time ran out.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.1.recv_timeout(timeout).is_ok()
    }
}
