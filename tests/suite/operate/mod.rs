mod backfill;
mod commands;
mod erase;
mod erase_notices;
mod jobs;
mod status;
mod subscriptions;
mod tail;
