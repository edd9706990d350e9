//! Keeping a client and its server process on one core. Waking the other core costs as much as a
//! small statement, and the scheduler's choice between the two would decide a comparison.

use std::process::Command;

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Integer;

fn allow(process: impl ToString, cores: &str) {
    let mut taskset = Command::new("taskset");
    assert!(taskset.args(["-pc", cores, &process.to_string()]).output().unwrap().status.success());
}

pub fn pin_session(conn: &mut PgConnection) {
    let process = diesel::select(sql::<Integer>("pg_backend_pid()")).get_result::<i32>(conn);
    allow(process.unwrap(), "0");
}

/// For the main thread, and the threads that it starts.
pub fn pinned<T>(work: impl FnOnce() -> T) -> T {
    let all = format!("0-{}", std::thread::available_parallelism().unwrap().get() - 1);
    allow(std::process::id(), "0");
    let result = work();
    allow(std::process::id(), &all);
    result
}
