create schema {jobs};

-- Also how a process finds the schema, whatever its name.
create table {jobs}.protobase_jobs (
    format integer not null
);
insert into {jobs}.protobase_jobs values (1);

-- Every write of a worker is gated on a token from here. A takeover draws a new one.
create table {jobs}.leases (
    name text primary key,
    token bigint generated always as identity unique,
    holder text not null,
    -- On a worker's own lease: the subscriptions that it can take, and its schedules.
    serves text[] not null default '{}',
    acquired_at timestamptz not null default statement_timestamp(),
    expires_at timestamptz not null
);

create type {jobs}.state as enum ('waiting', 'blocked', 'running', 'dead');

create table {jobs}.jobs (
    id bigint generated always as identity primary key,
    run_at timestamptz not null,
    created_at timestamptz not null default statement_timestamp(),
    lease bigint,
    state {jobs}.state not null default 'waiting',
    priority integer not null default 0,
    attempts integer not null default 0,
    -- Its last attempt ended with its worker, so it runs apart from other such jobs.
    suspect boolean not null default false,
    -- Set at claim, so that any worker can tell when a crash used up the last attempt.
    max_attempts integer,
    kind text collate "C" not null,
    key text collate "C",
    "group" text collate "C",
    -- JSON. Text, because jsonb refuses some JSON.
    payload text not null,
    last_error text
) with (autovacuum_vacuum_scale_factor = 0.02);

create index jobs_waiting on {jobs}.jobs (kind, priority desc, run_at, id) where state = 'waiting';
create index jobs_held on {jobs}.jobs (kind, state) where state in ('blocked', 'dead');
create index jobs_running on {jobs}.jobs (lease) where state = 'running';
create index jobs_group on {jobs}.jobs ("group", id) where "group" is not null;
create unique index jobs_group_running on {jobs}.jobs ("group")
    where state = 'running' and "group" is not null;
-- A job gives up its key when it starts: work that arrives later needs a run of its own.
create unique index jobs_key on {jobs}.jobs (kind, key) where key is not null;

-- Groups whose next job was locked when the one before it went.
create table {jobs}.unreleased (
    "group" text collate "C" not null
);

create table {jobs}.schedules (
    name text primary key,
    rule text not null,
    next_at timestamptz not null
);

-- Defined with the other functions. A stand-in lets the trigger be made with its table.
create function {jobs}.release_groups() returns trigger language plpgsql as 'begin return null; end';

create trigger release_groups after delete on {jobs}.jobs
    referencing old table as gone for each statement execute function {jobs}.release_groups();
