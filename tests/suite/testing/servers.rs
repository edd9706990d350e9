use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use diesel::prelude::*;
use protobase::testing::{TestDatabase, TestServer};

#[test]
fn each_database_is_its_own_and_is_dropped_while_in_use() {
    let (first, second) = (TestDatabase::new(), TestDatabase::new());
    first.execute("create table notes (id int); insert into notes values (1), (null)");
    assert_eq!(first.column("select id from notes order by id"), ["1", "NULL"]);
    assert_eq!(second.value("select to_regclass('notes')"), "NULL");

    let exists = format!("select count(*) from pg_database where datname = '{}'", first.name());
    let _open = first.pool().get().unwrap();
    drop(first);
    assert_eq!(second.value(&exists), "0");
}

#[test]
fn an_own_server_takes_settings_survives_a_crash_and_leaves_nothing() {
    let server = TestServer::with_settings(&[("work_mem", "7MB")]);
    let directory = server.socket_directory().to_owned();
    let database = TestDatabase::on(&format!("host={} user=postgres", directory.display()));
    assert_eq!(database.value("select current_setting('work_mem')"), "7MB");
    database.execute("begin; create table kept (); prepare transaction 'one'");

    server.stop();
    assert!(PgConnection::establish(database.url()).is_err());
    server.restart();
    database.execute("commit prepared 'one'");
    assert_eq!(database.value("select count(*) from kept"), "0");
    drop(server);
    assert!(!directory.exists());
}

#[test]
fn a_killed_test_leaves_nothing() {
    const VICTIM: &str = "PROTOBASE_TEST_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let server = TestServer::start();
        eprintln!("{}", server.socket_directory().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "testing::servers::a_killed_test_leaves_nothing", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let directory = BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let lock = std::fs::read_to_string(format!("{directory}/data/postmaster.pid")).unwrap();
    let running = || {
        let pid = lock.lines().next().unwrap();
        let listed = Command::new("ps").args(["-o", "args=", "-p", pid]).output().unwrap();
        String::from_utf8_lossy(&listed.stdout).contains(&directory)
    };
    assert!(running());

    victim.kill().unwrap();
    victim.wait().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while running() || Path::new(&directory).exists() {
        assert!(Instant::now() < deadline, "{directory} is still there");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn installing_a_resource_leaves_those_of_the_migrations_alone() {
    use protobase_tests::items::{self, Item};
    let database = TestDatabase::new();
    let shop = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/shop/migrations");
    database.migrate(diesel_migrations::FileBasedMigrations::from_path(shop).unwrap());
    database.execute(items::CREATE_SQL);
    database.install::<Item>();
    let captured = database.column("select name from changes.resources where captured order by 1");
    assert_eq!(captured, ["items", "orders"]);
}
