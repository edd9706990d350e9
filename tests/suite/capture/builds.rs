//! Models of one table at several ages, and subscriptions that note what each of them gets.

use std::time::Duration;

use protobase::prelude::*;
use protobase_tests::waiting::{Seen, eventually};

use super::rig::{Rig, drain};

/// Declares a module with a model `Row` of the table `t`.
macro_rules! build {
    ($module:ident ($($key:ident),+) { $($(#[$attribute:meta])* $field:ident: $rust:ty = $sql:ty),* }) => {
        mod $module {
            #[allow(unused_imports)]
            use super::*;

            diesel::table! { t ($($key),+) { $($field -> $sql,)* } }

            #[derive(protobase::Resource)]
            #[diesel(table_name = t)]
            #[resource(history)]
            #[events(crud)]
            #[allow(dead_code)]
            pub struct Row {
                $($(#[$attribute])* pub $field: $rust,)*
            }
        }
    };
}
pub(super) use build;

#[derive(Debug, Clone, PartialEq, Field, diesel::types::Enum)]
#[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
pub enum OldStage {
    Draft,
    Live,
}

#[derive(Debug, Clone, PartialEq, Field, diesel::types::Enum)]
#[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
pub enum NewStage {
    #[field(was = "draft")]
    Pending,
    Live,
}

pub const STAGE: &str = "create type stage as enum ('draft', 'live')";
pub const RELABEL: &str = "alter type stage rename value 'draft' to 'pending'";

/// An application whose one subscription notes each event, or fails it when there is no note.
/// What fails is not tried again before [`retry_now`].
pub fn app<R: Resource>(
    rig: &Rig,
    note: fn(&Event<R>) -> Option<String>,
) -> (Protobase, Seen<String>) {
    let (seen, hour) = (Seen::default(), Duration::from_secs(3600));
    let sink = seen.clone();
    let all = Subscription::<Event<R>>::all("all").retry(Retry::exponential(9, hour, hour));
    let all = all.concurrency(1).run(move |event, _| {
        sink.push(note(event).ok_or("not now")?);
        Ok(())
    });
    (Protobase::builder(rig.pool()).subscribe(all).build().unwrap(), seen)
}

/// Leaves the events of this write waiting for a retry.
pub fn fail_once<R: Resource>(rig: &Rig, write: &str) {
    let (failing, _) = app::<R>(rig, |_| None);
    rig.execute(write);
    drain(&failing);
    assert_ne!(rig.value("select count(*) from jobs.jobs"), "0");
}

/// Delivers all that waits.
pub fn retry_now(rig: &Rig, app: &Protobase) {
    rig.execute("update jobs.jobs set run_at = now(), last_error = null");
    let worker = app.start().unwrap();
    eventually("the retries are delivered", || {
        let errors = rig.column("select last_error from jobs.jobs where last_error is not null");
        assert_eq!(errors, [""; 0]);
        worker.is_idle().unwrap() && rig.value("select count(*) from jobs.jobs") == "0"
    });
    worker.shutdown();
}
