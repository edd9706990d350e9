//! The application that filled the recorded database, and that goes on after the upgrade.

use std::time::Duration;

use protobase::prelude::*;
use protobase::{BoxError, Builder, Pool};

use super::models::{Label, Parcel};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Chore(pub String);

impl Job for Chore {
    const KIND: &'static str = "chore";
}

/// `handle` gets the subscription's name with each event, and `work` each job.
pub fn describe(
    pool: Pool,
    handle: impl Fn(&str, &AnyEvent) -> Result<(), BoxError> + Clone + Send + Sync + 'static,
    work: impl Fn(String) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Builder {
    let hour = Duration::from_secs(3600);
    let subscription = |name: &'static str, pattern| {
        let handle = handle.clone();
        let retried =
            Subscription::matching(name, pattern).retry(Retry::exponential(5, hour, hour));
        retried.run(move |event, _| handle(name, event))
    };
    Protobase::builder(pool)
        .resource::<Parcel>()
        .resource::<Label>()
        .log_retention(hour * 24 * 365 * 100)
        .subscribe(subscription("steady", "*"))
        .subscribe(subscription("paused", "*"))
        .subscribe(subscription("failing", "*"))
        .subscribe(subscription("south", "parcels.*").tenant("south"))
        .subscribe(subscription("search", "labels.*"))
        .job(move |Chore(name), _| work(name))
        .schedule(Schedule::cron("nightly", "0 3 * * *", "UTC"), Chore("nightly".into()))
}

/// One delivery: the subscription, the event's id and name, the record, and its `n`.
pub fn line(subscription: &str, event: &AnyEvent) -> Result<String, BoxError> {
    let data = event.data()?;
    let record = if data["after"].is_null() { &data["before"] } else { &data["after"] };
    Ok(format!("{subscription} {} {} {} {}", event.id(), event.name(), record["id"], record["n"]))
}
