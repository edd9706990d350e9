use std::time::Duration;

use super::{Builder, Protobase};
use crate::bus::{ListenerHandle, QueueOptions};
use crate::db::listeners::{ContextOf, IntoListeners, Listener, Pattern};
use crate::error::{BoxError, Result};

impl Builder {
    /// Adds a closure as a listener with the default options. `build` checks a string pattern.
    pub fn on<P: Pattern>(
        self,
        pattern: P,
        handler: impl Fn(&mut ContextOf<'_, P>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.listen(Listener::on(pattern, handler))
    }

    /// Adds a [`Listener`], or the methods of a [`#[listener]`](crate::listener) type.
    pub fn listen(mut self, listeners: impl IntoListeners) -> Self {
        self.listeners.listeners.extend(listeners.into_listeners());
        self
    }

    /// Sizes the queue of non-blocking listeners: by default 1,024 operations, and one thread, which
    /// keeps them in order. When it is full, the writer runs its own listeners after its commit.
    pub fn listener_queue(mut self, capacity: usize, threads: usize) -> Self {
        self.listeners.queue = QueueOptions { capacity, threads };
        self
    }
}

impl Protobase {
    /// Adds listeners to the running application.
    pub fn listen(&self, listeners: impl IntoListeners) -> Result<ListenerHandle> {
        self.db.listen(listeners.into_listeners())
    }

    /// [`Db::emit`](crate::Db::emit) with no actor. It takes a connection only if a listener uses one.
    pub fn emit<E: Send + 'static>(&self, event: E) -> Result<()> {
        self.db.connect_on_first_use().emit(event)
    }

    /// Waits until no non-blocking listener is queued or running, and says whether that happened in
    /// time. Shutting a worker down does this, and so does dropping the application's last clone.
    pub fn drain_listeners(&self, timeout: Duration) -> bool {
        self.db.drain(timeout)
    }
}
