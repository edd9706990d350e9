//! Everything that crosses crates, against a real PostgreSQL.

mod listeners;
mod testing;
