-- Format 2 has room for shards, messages and customers' endpoints. This build leaves these tables empty.

-- The cursors of a subscription that has several shards. Its own is then the lowest of them.
create table {changes}.shards (
    subscription text not null references {changes}.subscriptions on update cascade on delete cascade,
    shard integer not null,
    cursor bigint not null,
    crashes integer not null default 0,
    obeyed_revision bigint not null default 0,
    primary key (subscription, shard)
);

-- Durable events that are not rows.
create table {changes}.messages (
    name text primary key,
    descriptor jsonb not null
);

create table {changes}.endpoints (
    id uuid primary key default gen_random_uuid(),
    tenant text not null,
    url text not null,
    description text not null default '',
    patterns text[] not null,
    -- The signing secrets and the custom headers, encrypted under the key of this fingerprint.
    secrets bytea not null,
    key_fingerprint text not null,
    calls_per_second double precision,
    failing_since timestamptz,
    disabled_at timestamptz,
    disabled_because text,
    revision bigint not null default 1,
    created_at timestamptz not null default statement_timestamp()
);

-- Events that an endpoint has yet to accept, copied so that its backlog does not pin the log.
create table {changes}.endpoint_backlog (
    endpoint uuid not null references {changes}.endpoints on delete cascade,
    id bigint generated always as identity,
    record bigint not null,
    payload text not null,
    attempts integer not null default 0,
    -- Null once its attempts have run out.
    run_at timestamptz,
    created_at timestamptz not null default statement_timestamp(),
    primary key (endpoint, id)
);

-- Requests to an endpoint, or to the webhook of a subscription.
create table {changes}.attempts (
    id bigint generated always as identity primary key,
    endpoint uuid references {changes}.endpoints on delete cascade,
    subscription text,
    event_id text not null,
    event text not null,
    record bigint not null,
    tenant text,
    sent_at timestamptz not null,
    duration interval not null,
    -- Null when no response came.
    status smallint,
    response text
);
