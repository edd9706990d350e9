use std::sync::Arc;
use std::time::Duration;

use super::deferred::Deferred;
use super::handle::{Db, Link};
use super::listeners::{Handler, Listener};
use crate::bus::{ListenerHandle, Queue, QueueOptions, Registry};
use crate::error::{Error, Result};
use crate::resource::Descriptor;
use crate::signal::Signal;
use crate::store::{PooledConnection, Store};

/// How long dropping an application waits for its non-blocking listeners.
const LAST_DRAIN: Duration = Duration::from_secs(30);

/// What the builder collects about listeners.
#[derive(Default)]
pub(crate) struct ListenerSetup {
    pub listeners: Vec<Listener>,
    pub queue: QueueOptions,
}

/// Where an application's [`Db`]s come from. Clones are cheap, and the last drains the queue.
#[derive(Clone)]
pub(crate) struct DbContext(Arc<DrainOnDrop>);

struct DrainOnDrop(Arc<Shared>);

/// What those [`Db`]s share.
pub(super) struct Shared {
    pub store: Store,
    pub committed: Signal,
    pub listeners: Registry<Handler>,
    pub queue: Queue<(Arc<Shared>, Deferred)>,
    /// The models whose table may have several rows with one key.
    pub keyless: Vec<&'static Descriptor>,
    models: Vec<&'static Descriptor>,
}

impl DbContext {
    /// `committed` is raised after each commit that may have written.
    pub fn new(
        store: Store,
        committed: Signal,
        models: Vec<&'static Descriptor>,
        keyless: Vec<&'static Descriptor>,
        setup: ListenerSetup,
    ) -> Result<Self> {
        let QueueOptions { capacity, threads } = setup.queue;
        if !(1..=1_000_000).contains(&capacity) || !(1..=1_000).contains(&threads) {
            return Err(Error::Invalid(format!(
                "the listeners' queue cannot have {capacity} places and {threads} threads: \
                 give it 1 to 1000000 places and 1 to 1000 threads"
            )));
        }
        let queue = Queue::new(setup.queue, |(shared, task): (Arc<Shared>, Deferred)| {
            task.run(&mut Db::new(shared));
        });
        let listeners = Registry::default();
        let shared = Shared { store, committed, listeners, queue, keyless, models };
        let context = Self(Arc::new(DrainOnDrop(Arc::new(shared))));
        context.listen(setup.listeners)?;
        Ok(context)
    }

    /// A `db` with a connection from the pool.
    pub fn connect(&self) -> Result<Db> {
        Ok(self.connect_with(self.shared().store.pool().get()?))
    }

    /// A `db` with a connection that the caller took from the pool.
    pub fn connect_with(&self, conn: PooledConnection) -> Db {
        let mut db = self.connect_on_first_use();
        db.link = Link::Connected(conn);
        db
    }

    /// A `db` for code that may never use it.
    pub fn connect_on_first_use(&self) -> Db {
        Db::new(self.shared().clone())
    }

    /// Adds all of the listeners, or none.
    pub fn listen(&self, listeners: Vec<Listener>) -> Result<ListenerHandle> {
        let checked = listeners.into_iter().map(|listener| listener.check(&self.shared().models));
        let checked = checked.collect::<Result<Vec<_>>>()?;
        let handle = ListenerHandle(checked.iter().map(|each| each.removed.clone()).collect());
        self.shared().listeners.add(checked);
        Ok(handle)
    }

    /// Whether the non-blocking listeners all finished in time.
    pub fn drain(&self, timeout: Duration) -> bool {
        self.shared().queue.drain(timeout)
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl Drop for DrainOnDrop {
    fn drop(&mut self) {
        if !std::thread::panicking() && !self.0.queue.drain(LAST_DRAIN) {
            tracing::warn!("the application was dropped while non-blocking listeners still ran");
        }
    }
}

impl std::fmt::Debug for DbContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DbContext").finish_non_exhaustive()
    }
}
