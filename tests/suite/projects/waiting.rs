//! A `migrate` that has to wait: for its build, or for another run.

use std::fs::File;
use std::process::{Child, Stdio};

use diesel::connection::SimpleConnection;
use protobase::testing::TestServer;
use protobase_tests::waiting::eventually;

use super::project::Project;

/// A `migrate` that is ended when its test fails.
struct Running(Child);

impl Running {
    fn start(project: &Project, log: &str) -> Self {
        let log = File::create(project.path(log)).unwrap();
        Self(project.command("", "migrate").stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    fn succeeds(&mut self) -> bool {
        eventually("migrate ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().success()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_run_that_waits_for_another_lets_it_build_an_index_concurrently() {
    let project = Project::library("indexing");
    project.db.execute("create table gate ()");
    project.write("migrations/2020-01-02-000000_gate/up.sql", "lock table gate");
    let index = "migrations/2020-01-03-000000_index";
    project.write(&format!("{index}/up.sql"), "create index concurrently by_name on items (name)");
    project.write(&format!("{index}/metadata.toml"), "run_in_transaction = false");
    project.succeeds("resources");
    let blocked = "select count(*) from pg_locks where not granted
                   and database = (select oid from pg_database where datname = current_database())";

    let mut gate = project.db.connect();
    gate.batch_execute("begin; lock table gate").unwrap();
    let mut first = Running::start(&project, "first.log");
    eventually("the first is at the gate", || project.db.value(blocked) == "1");
    let mut second = Running::start(&project, "second.log");
    eventually("the second waits", || {
        project.read("second.log").contains("Waiting for another")
            || project.db.value(blocked) == "2"
    });
    gate.batch_execute("commit").unwrap();

    assert!(first.succeeds(), "{}", project.read("first.log"));
    assert!(second.succeeds(), "{}", project.read("second.log"));
    let valid = "select indisvalid::text from pg_index where indexrelid = 'by_name'::regclass";
    assert_eq!(project.db.value(valid), "true");
    project.succeeds("migrate --check");
}

#[test]
fn the_build_may_outlast_the_servers_patience_with_idle_sessions() {
    let server = TestServer::with_settings(&[("idle_session_timeout", "3s")]);
    let (project, database) = (Project::library("slow-build"), server.database());
    project.write(".env", &format!("DATABASE_URL='{}'", database.url()));
    for (command, expected) in [("migrate", "Up to date."), ("resources --sql", "trigger")] {
        let sleep = "std::thread::sleep(std::time::Duration::from_secs(4))";
        project.write("build.rs", &format!("// For {command}\nfn main() {{ {sleep} }}"));
        assert!(project.succeeds(command).contains(expected));
    }
}
