//! `crash-worker <database URL> <folder> <lease in ms> <attempts> [webhook URL]` is a worker for tests to kill.
//!
//! Its handlers note what they get in the file `arrivals`. A file `abort` makes the next one abort the
//! process, and so does every item and job of the shop `poison`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use diesel::prelude::*;
use diesel::sql_types::{Integer, Text};
use protobase::prelude::*;
use protobase::{BoxError, JobOptions, Webhook};
use protobase_tests::items::{self, Item};
use protobase_tests::receiver::SECRET;

#[derive(serde::Serialize, serde::Deserialize)]
struct Chore {
    id: i32,
    shop: String,
}

impl Job for Chore {
    const KIND: &'static str = "chore";
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, folder, lease, attempts, hook @ ..] = &arguments[..] else {
        return Err("see the usage".into());
    };
    let folder = PathBuf::from(folder);
    let arrivals = File::options().append(true).create(true).open(folder.join("arrivals"))?;
    let note = std::sync::Arc::new(move |shop: &str, line: String| {
        if fs::remove_file(folder.join("abort")).is_ok() {
            std::process::abort();
        }
        (&arrivals).write_all(line.as_bytes())?;
        if shop == "poison" {
            std::process::abort();
        }
        Ok::<(), BoxError>(())
    });
    let quickly = |attempts| {
        Retry::exponential(attempts, Duration::from_millis(10), Duration::from_millis(200))
    };
    let retry = quickly(attempts.parse()?);
    let all = |name| Subscription::<Event<Item>>::all(name).retry(retry.clone());

    let noted = note.clone();
    let code = all("code").run(move |event, _| {
        let (id, n) = items::state(event);
        noted(&event.record().shop, format!("{id} {n} {} {}\n", event.id(), event.sequence))
    });
    // A crash counts against whatever runs beside its culprit too.
    let ledger = all("ledger").retry(quickly(100_000)).run_in_transaction(|event, conn, _| {
        let (id, n) = items::state(event);
        let insert = diesel::sql_query(
            "insert into ledger (id, n, event, sequence) values ($1, $2, $3, $4::bigint)",
        );
        insert
            .bind::<Integer, _>(id)
            .bind::<Integer, _>(n)
            .bind::<Text, _>(event.id())
            .bind::<Text, _>(event.sequence.to_string())
            .execute(conn)?;
        Ok(())
    });
    let mut app = Protobase::connect(url)?
        .lease_duration(Duration::from_millis(lease.parse()?))
        .job_with(JobOptions::new().retry(retry.clone()), move |job: Chore, _| {
            note(&job.shop, format!("{} 0 job 0\n", job.id))
        })
        .subscribe(code)
        .subscribe(ledger);
    if let [hook] = hook {
        app = app.subscribe(
            all("hook").deliver_to(Webhook::url(hook, SECRET).timeout(Duration::from_millis(1500))),
        );
    }
    let _worker = app.build()?.start()?;
    // Ends with the test, however that ends.
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
