//! For your tests: changes and handlers with no database, and a database per test with no set-up.
//!
//! Everything here panics when it cannot do its job, since that should fail the test.

mod binaries;
mod change;
mod database;
mod recorder;
mod server;
#[cfg(test)]
mod waking_tests;
mod worker;

pub use change::{TestChange, context, context_of_attempt};
pub use database::TestDatabase;
pub use recorder::Recorder;
pub use server::TestServer;
pub use worker::TestWorker;
