use std::sync::Arc;
use std::time::Duration;

use crate::deliver::Subscriber;
use crate::event::Registered;
use crate::history::retention::Retention;
use crate::jobs::{Handler, Scheduled, Services};
use crate::runtime::Offer;
use crate::signal::Signal;

/// Everything that a worker is to do, checked.
pub struct Plan {
    pub services: Services,
    /// Raised after a commit through `db`.
    pub committed: Signal,
    pub settings: Settings,
    pub resources: Arc<[Registered]>,
    pub subscribers: Vec<Arc<Subscriber>>,
    pub handlers: Vec<Arc<Handler>>,
    pub schedules: Vec<Scheduled>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub poll_interval: Duration,
    pub lease: Duration,
    pub shutdown_grace: Duration,
    pub log_retention: Duration,
    pub history_retention: Vec<Retention>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            poll_interval: Duration::from_millis(40),
            lease: Duration::from_secs(10),
            shutdown_grace: Duration::from_secs(25),
            log_retention: Duration::from_secs(7 * 24 * 3600),
            history_retention: Vec::new(),
        }
    }
}

impl Plan {
    pub(super) fn subscription_names(&self) -> Vec<String> {
        self.subscribers.iter().map(|subscriber| subscriber.name.clone()).collect()
    }

    /// Of the subscriptions and then of the handlers, each in their order.
    pub(super) fn job_kinds(&self) -> Vec<String> {
        let deliveries = self.subscribers.iter().map(|subscriber| subscriber.job_kind());
        deliveries.chain(self.handlers.iter().map(|handler| handler.kind.into())).collect()
    }

    pub(super) fn schedule_names(&self) -> Vec<&str> {
        self.schedules.iter().map(|schedule| &*schedule.name).collect()
    }

    pub(super) fn schedule_rules(&self) -> Vec<&str> {
        self.schedules.iter().map(|schedule| &*schedule.text).collect()
    }

    pub(super) fn offers(&self) -> Vec<Offer<'_>> {
        let subscriptions = (self.subscribers.iter())
            .map(|it| Offer::Subscription { name: &it.name, breadth: it.breadth() });
        let schedules =
            self.schedules.iter().map(|it| Offer::Schedule { name: &it.name, rule: &it.text });
        subscriptions.chain(schedules).collect()
    }
}
