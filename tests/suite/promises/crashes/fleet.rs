//! Worker processes that are started again whenever they die.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use protobase::testing::TestDatabase;
use protobase_tests::items::{self, Item};
use tempfile::TempDir;

/// A record, its `n`, the event's id and its sequence.
pub type Arrival = (i32, i32, String, u64);

pub struct Fleet {
    command: Command,
    workers: Vec<(Child, Option<Instant>)>,
    folder: TempDir,
}

pub fn prepare(database: TestDatabase) -> TestDatabase {
    database.execute(items::CREATE_SQL);
    database.execute(
        "create table ledger (line bigserial, id int, n int, event text, sequence bigint)",
    );
    database.install::<Item>();
    database
}

pub fn arrival(line: &str) -> Arrival {
    let [id, n, event, sequence] = line.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{line:?}")
    };
    (id.parse().unwrap(), n.parse().unwrap(), event.into(), sequence.parse().unwrap())
}

impl Fleet {
    /// `options` are the worker's last arguments.
    pub fn start(url: &str, size: usize, options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_crash-worker"));
        command.arg(url).arg(folder.path()).args(options);
        command.current_dir(&folder).stdin(Stdio::piped()).stderr(Stdio::null());
        let workers = (0..size).map(|_| (command.spawn().unwrap(), None)).collect();
        Self { command, workers, folder }
    }

    /// Replaces the dead, and thaws those whose time has come.
    pub fn tend(&mut self) {
        for (child, frozen_until) in &mut self.workers {
            if child.try_wait().unwrap().is_some() {
                (*child, *frozen_until) = (self.command.spawn().unwrap(), None);
            } else if frozen_until.take_if(|until| *until <= Instant::now()).is_some() {
                signal(child.id(), "CONT");
            }
        }
    }

    pub fn thaw_all(&mut self) {
        for (_, frozen_until) in &mut self.workers {
            *frozen_until = frozen_until.map(|_| Instant::now());
        }
        self.tend();
    }

    pub fn kill(&mut self, place: usize) {
        self.workers[place].0.kill().unwrap();
    }

    pub fn freeze(&mut self, place: usize, until: Instant) {
        signal(self.workers[place].0.id(), "STOP");
        self.workers[place].1 = Some(until);
    }

    pub fn abort_a_handler(&self) {
        std::fs::write(self.folder.path().join("abort"), "").unwrap();
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        let text = std::fs::read_to_string(self.folder.path().join("arrivals")).unwrap_or_default();
        text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(arrival).collect()
    }
}

pub fn signal(process: u32, name: &str) {
    let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {process}")).status();
    assert!(sent.unwrap().success());
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for (child, _) in &mut self.workers {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
