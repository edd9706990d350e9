mod answers;
mod requests;

use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase::{Webhook, Worker};
use protobase_tests::items::{self, Item};
use protobase_tests::receiver::{Receiver, SECRET};
use protobase_tests::waiting::eventually;

use crate::delivery::{job_states, quickly, settle};

fn hook() -> Subscription<AnyEvent> {
    Subscription::matching("hook", "items.*")
}

/// Starts a worker and creates item 1.
fn send_one(subscription: Subscription<AnyEvent>) -> (TestDatabase, Worker) {
    let database = items::database();
    let app = Protobase::builder(database.pool()).resource::<Item>().subscribe(subscription);
    let worker = app.build().unwrap().start().unwrap();
    database.execute("insert into items values (1)");
    (database, worker)
}

/// The error of the first attempt.
fn error_of(webhook: Webhook) -> String {
    let (database, _worker) = send_one(hook().retry(Retry::never()).deliver_to(webhook));
    eventually("it fails", || job_states(&database) == ["dead"]);
    database.value("select last_error from jobs.jobs")
}
