-- Without a replica identity, a publication of all tables makes updates and deletes fail.
alter table {jobs}.protobase_jobs replica identity full;
delete from {jobs}.protobase_jobs;
alter table {jobs}.protobase_jobs
    add single boolean primary key default true check (single),
    add step integer not null default 1,
    -- The earliest format whose builds may still work here. Null means `format` itself.
    add oldest_reader integer,
    alter format set default 2;
insert into {jobs}.protobase_jobs default values;

-- This stops the workers of format 1: they lose their leases, and cannot take new ones.
delete from {jobs}.leases;
alter table {jobs}.leases
    drop constraint leases_pkey,
    drop constraint leases_token_key,
    drop serves,
    alter token drop identity,
    -- `worker`, `dispatch` or `subscription`. The name is the worker's, empty, or the subscription's.
    add purpose text not null,
    add shard integer not null default 0,
    -- On a worker's own lease: what keeps it from working.
    add problems text[] not null default '{}',
    -- It has ended, and cannot be deleted yet: a statement under it, perhaps of a stopped backend, has it locked.
    add superseded boolean not null default false,
    add primary key (token);
-- Partial, so that superseding is no change of key, and does not wait for that statement.
create unique index leases_current on {jobs}.leases (purpose, name, shard) where not superseded;
-- Random, since a standby that is promoted would give a counter's last values out again.
alter table {jobs}.leases alter token set default hashtextextended(gen_random_uuid()::text, 0);

-- What each live worker is able to take on.
create table {jobs}.offers (
    worker bigint not null references {jobs}.leases (token) on delete cascade,
    -- `subscription` or `schedule`.
    purpose text not null,
    name text not null,
    -- Of a subscription: how many declared events the worker's build gives it.
    breadth integer,
    -- Of a schedule.
    rule text,
    primary key (worker, purpose, name)
);
