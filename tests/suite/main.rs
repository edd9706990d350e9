//! Everything that crosses crates, against a real PostgreSQL.

mod history;
mod listeners;
mod operate;
mod testing;
