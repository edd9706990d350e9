//! `graphile-rust <url> <count>` prints the seconds that the tuned graphile_worker crate
//! takes for a backlog of `count` jobs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use graphile_worker::{
    IntoTaskHandlerResult, LocalQueueConfig, TaskHandler, WorkerContext, WorkerOptions,
};

static SEEN: AtomicU64 = AtomicU64::new(0);
static SUM: AtomicU64 = AtomicU64::new(0);

#[derive(serde::Serialize, serde::Deserialize)]
struct Task {
    id: u64,
}

impl TaskHandler for Task {
    const IDENTIFIER: &'static str = "task";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        SUM.fetch_add(self.id, Relaxed);
        SEEN.fetch_add(1, Relaxed);
        Ok::<(), String>(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, count] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("see the usage")
    };
    let count: u64 = count.parse()?;
    let options = (WorkerOptions::default().database_url(url).define_job::<Task>())
        .concurrency(24)
        .max_pg_conn(25)
        .poll_interval(Duration::from_millis(20))
        .local_queue(LocalQueueConfig::default().with_size(500))
        .complete_job_batch_delay(Duration::from_millis(1))
        .listen_os_shutdown_signals(false);
    let worker = options.init().await?;
    let mut conn = PgConnection::establish(url)?;
    conn.batch_execute(&format!(
        "select count(*) from graphile_worker.add_jobs(array(
         select ('task', json_build_object('id', id), null, null, null, null, null, null)::graphile_worker.job_spec
         from generate_series(1, {count}) id))"
    ))?;
    conn.batch_execute("vacuum analyze")?;
    conn.batch_execute("checkpoint")?;

    let began = Instant::now();
    let drained = tokio::task::spawn_blocking(move || {
        let left = "select from graphile_worker._private_jobs limit 1";
        while SEEN.load(Relaxed) < count || diesel::sql_query(left).execute(&mut conn) != Ok(0) {
            std::thread::sleep(Duration::from_millis(2));
        }
        began.elapsed()
    });
    tokio::select! {
        ended = worker.run() => panic!("the worker ended: {ended:?}"),
        took = drained => println!("{}", took?.as_secs_f64()),
    }
    assert_eq!(SUM.load(Relaxed), count * (count + 1) / 2, "a job is missing");
    Ok(())
}
