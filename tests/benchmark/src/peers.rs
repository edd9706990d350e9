//! The other job queues, each in a process of its own.

use std::process::{Command, Stdio};

use crate::stage::Stage;

fn numbers(command: &mut Command) -> Vec<f64> {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).lines().map(|line| line.parse().unwrap()).collect()
}

pub fn graphile_node(stage: &Stage, mode: &str, tuning: &str, count: usize) -> Vec<f64> {
    node(stage, &[mode, tuning, &count.to_string()])
}

fn node(stage: &Stage, arguments: &[&str]) -> Vec<f64> {
    let database = stage.server.database();
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/graphile.js")).args(arguments);
    node.env_remove("DATABASE_URL").env("PGHOST", stage.server.socket_directory());
    numbers(node.env("PGUSER", "postgres").env("PGDATABASE", database.name()))
}

/// Jobs a second.
pub fn graphile_node_rate(stage: &Stage, tuning: &str, count: usize) -> f64 {
    count as f64 / graphile_node(stage, "drain", tuning, count)[0]
}

/// Jobs a second, with the jobs spread over named queues that each run one at a time.
pub fn graphile_node_groups(stage: &Stage, count: usize, groups: usize) -> f64 {
    count as f64 / node(stage, &["drain", "queues", &count.to_string(), &groups.to_string()])[0]
}

/// Jobs a second.
pub fn graphile_rust_rate(stage: &Stage, count: usize) -> f64 {
    let database = stage.server.database();
    let mut peer = Command::new(std::env::current_exe().unwrap().with_file_name("graphile-rust"));
    count as f64 / numbers(peer.args([database.url(), &count.to_string()]))[0]
}
