//! For your tests: a database per test, with no set-up.
//!
//! Everything here panics when it cannot do its job, since that should fail the test.

mod binaries;
mod database;
mod server;

pub use database::TestDatabase;
pub use server::TestServer;
