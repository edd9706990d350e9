use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use diesel_migrations::{EmbeddedMigrations, embed_migrations};
use protobase::testing::TestDatabase;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

const EXPECTED: &str =
    r#"["receipt to u_7 for ticket 1","webhook \"tickets.created\" by \"u_7\""]"#;

struct Process(Child);

impl Process {
    fn start(database: &TestDatabase, role: &[&str], hooks: Option<&str>) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_api"));
        command.args(role).env("DATABASE_URL", database.url()).env("ADDRESS", "127.0.0.1:0");
        command.env("WEBHOOK_SECRET", "whsec_cHJvdG9iYXNlIHRlc3RzLCBub3QgYSBzZWNyZXQ=");
        command.envs(hooks.map(|web| ("WEBHOOK_URL", format!("{web}/hooks"))));
        Self(command.stdout(Stdio::piped()).spawn().unwrap())
    }

    fn url(&mut self) -> String {
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn database() -> TestDatabase {
    let database = TestDatabase::new();
    database.migrate(MIGRATIONS);
    database
}

fn create_ticket(web: &str) {
    let request = ureq::post(format!("{web}/tickets")).header("x-user", "u_7");
    request.content_type("application/json").send(r#"{"title": "Help"}"#).unwrap();
}

fn activity(web: &str) -> String {
    ureq::get(format!("{web}/activity")).call().unwrap().into_body().read_to_string().unwrap()
}

fn await_activity(web: &str) {
    for _ in 0..1200 {
        if activity(web) == EXPECTED {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(activity(web), EXPECTED);
}

#[test]
fn one_process_serves_and_works() {
    let database = database();
    let mut both = Process::start(&database, &[], None);
    let web = both.url();
    create_ticket(&web);
    await_activity(&web);
    assert_eq!(ureq::get(format!("{web}/ready")).call().unwrap().status(), 200);
    let unsigned = ureq::post(format!("{web}/hooks")).send("{}");
    assert!(matches!(unsigned, Err(ureq::Error::StatusCode(401))));
}

#[test]
fn web_and_worker_run_apart() {
    let database = database();
    let mut server = Process::start(&database, &["web"], None);
    let web = server.url();
    create_ticket(&web);
    assert_eq!(activity(&web), "[]");
    let _worker = Process::start(&database, &["worker"], Some(&web));
    await_activity(&web);
}
