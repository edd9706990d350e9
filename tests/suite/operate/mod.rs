mod backfill;
mod commands;
mod erase;
mod jobs;
mod status;
mod subscriptions;
mod tail;
