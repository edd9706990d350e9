//! Everything that crosses crates, against a real PostgreSQL.

mod capture;
mod delivery;
mod fields;
mod filters;
mod history;
mod jobs;
mod listeners;
mod operate;
mod projects;
mod promises;
mod resources;
mod testing;
mod webhooks;
