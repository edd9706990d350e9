//! Everything that crosses crates, against a real PostgreSQL.

mod fields;
mod filters;
mod history;
mod delivery;
mod history;
mod jobs;
mod listeners;
mod operate;
mod resources;
mod testing;
mod webhooks;
