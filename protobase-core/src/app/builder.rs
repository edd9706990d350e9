use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::Protobase;
use crate::db::{DbContext, ListenerSetup};
use crate::deliver::{Spec, Subscriber, Subscription};
use crate::error::{BoxError, Error, Result};
use crate::event::Registered;
use crate::history::retention::Retention;
use crate::jobs::{Context, Handler, Job, JobOptions, Schedule, Scheduled, Services};
use crate::resource::Resource;
use crate::runtime::Clock;
use crate::signal::Signal;
use crate::store::{Source, Store};
use crate::worker::{Plan, Settings};

/// Longer than any use, and short enough to add to any clock.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Describes an application. Mistakes are reported by [`build`](Self::build).
#[must_use]
pub struct Builder {
    source: Source,
    resources: Vec<Registered>,
    subscriptions: Vec<Spec>,
    handlers: Vec<Arc<Handler>>,
    schedules: Vec<Result<Scheduled>>,
    settings: Settings,
    pub(super) listeners: ListenerSetup,
}

impl Builder {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            resources: Vec::new(),
            subscriptions: Vec::new(),
            handlers: Vec::new(),
            schedules: Vec::new(),
            settings: Settings::default(),
            listeners: ListenerSetup::default(),
        }
    }

    /// Adds a resource: its triggers are checked, and patterns can match its events.
    pub fn resource<R: Resource>(mut self) -> Self {
        self.register(Registered::of::<R>());
        self
    }

    /// Adds a subscription, and the resource of a typed one.
    pub fn subscribe<E: 'static>(mut self, subscription: Subscription<E>) -> Self {
        let spec = subscription.into_spec();
        spec.resources.iter().for_each(|resource| self.register(resource.clone()));
        self.subscriptions.push(spec);
        self
    }

    /// Runs jobs of one kind with `handler`. An error or a panic is retried.
    pub fn job<J: Job>(
        self,
        handler: impl Fn(J, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.job_with(JobOptions::new(), handler)
    }

    /// Like [`job`](Self::job), with options.
    pub fn job_with<J: Job>(
        mut self,
        options: JobOptions,
        handler: impl Fn(J, &Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.push(Arc::new(Handler::new(options, handler)));
        self
    }

    /// Enqueues `job` at each of the schedule's ticks.
    pub fn schedule<J: Job>(mut self, schedule: Schedule, job: J) -> Self {
        self.schedules.push(Scheduled::new(schedule, job));
        self
    }

    /// The longest that an idle worker waits before it looks for other processes' writes. The
    /// default is 40 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval.clamp(Duration::from_millis(1), CENTURY);
        self
    }

    /// How long a worker can be silent before others take over its work. The default is 10 seconds,
    /// and the least is half a second.
    pub fn lease_duration(mut self, duration: Duration) -> Self {
        self.settings.lease = duration.clamp(Duration::from_millis(500), CENTURY);
        self
    }

    /// How long a shutdown waits for running handlers. The default is 25 seconds.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.settings.shutdown_grace = grace.min(CENTURY);
        self
    }

    /// How long delivered changes stay in the log for replay. The default is 7 days.
    pub fn log_retention(mut self, retention: Duration) -> Self {
        self.settings.log_retention = retention.min(CENTURY);
        self
    }

    /// Adds a resource, and has workers delete its history entries once they are this old. Without
    /// it they are kept for ever.
    pub fn keep_history<R: Resource>(mut self, period: Duration) -> Self {
        let resource = R::descriptor().name.as_str();
        self.settings.history_retention.retain(|earlier| earlier.resource != resource);
        self.settings.history_retention.push(Retention { resource, period: period.min(CENTURY) });
        self.resource::<R>()
    }

    /// Checks the application, compares it with the database, and stores its new subscriptions.
    pub fn build(self) -> Result<Protobase> {
        let subscribers =
            self.subscriptions.into_iter().map(|spec| Subscriber::new(spec, &self.resources));
        let mut subscribers: Vec<_> = subscribers.collect::<Result<_>>()?;
        let schedules: Vec<_> = self.schedules.into_iter().collect::<Result<_>>()?;
        for handler in &self.handlers {
            handler.options.check(&format!("job `{}`", handler.kind))?;
        }
        let earlier_names = subscribers.iter().filter_map(|it| it.renamed_from());
        unique("subscriptions", subscribers.iter().map(|it| &*it.name).chain(earlier_names))?;
        unique("job handlers", self.handlers.iter().map(|it| it.kind))?;
        unique("schedules", schedules.iter().map(|it| &*it.name))?;
        let captured =
            self.resources.iter().map(|it| it.descriptor).filter(|it| it.needs_triggers());
        unique("resources", captured.map(|it| &*it.name))?;

        let descriptors: Vec<_> = self.resources.iter().map(|it| it.descriptor).collect();
        let store = Store::open(self.source)?;
        let keyless =
            crate::migrate::check(&mut *store.pool().get()?, store.schemas(), &descriptors)?;
        let committed = Signal::default();
        let db =
            DbContext::new(store.clone(), committed.clone(), descriptors, keyless, self.listeners)?;
        let names = Vec::from_iter(subscribers.iter().map(|it| it.name.clone()));
        for subscriber in &mut subscribers {
            subscriber.register(&store, &names)?;
        }
        let plan = Plan {
            services: Services {
                store: store.clone(),
                db: db.clone(),
                clock: Clock::default(),
                enqueued: Signal::default(),
            },
            committed,
            settings: self.settings,
            resources: self.resources.into(),
            subscribers: subscribers.into_iter().map(Arc::new).collect(),
            handlers: self.handlers,
            schedules,
        };
        Ok(Protobase { store, db, plan: Arc::new(plan) })
    }

    fn register(&mut self, resource: Registered) {
        if self.resources.iter().all(|known| known.model != resource.model) {
            self.resources.push(resource);
        }
    }
}

fn unique<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => {
            Err(Error::Invalid(format!("two {what} have the name `{name}`: rename or remove one")))
        }
        None => Ok(()),
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
