create schema {changes};

-- One row. Also how a process finds the schema, whatever its name.
create table {changes}.protobase_changes (
    format integer not null,
    -- Raised by fence(). A worker stores nothing that it read under an earlier epoch.
    epoch bigint not null default 1,
    -- The fingerprint of each edition of the shared functions, the current one last.
    editions text[] not null default '{}',
    -- A hash of those functions as installed, which shows a later edit.
    seal text
);
insert into {changes}.protobase_changes values (1);

-- What the triggers capture. A row outlives its triggers, since history and backlog do.
create table {changes}.resources (
    name text primary key,
    -- Equal for the names that one table was captured under. Deliveries follow a rename by it.
    origin text not null,
    descriptor jsonb not null,
    captured boolean not null default true,
    -- The table, columns and types that the triggers were generated for.
    capture jsonb not null,
    -- Of the generated SQL, and of the functions as installed.
    fingerprint text not null,
    seal text,
    -- Where the sensitive columns are, whatever they get renamed to. Void in a restored database.
    relation oid,
    sensitive_places smallint[] not null,
    -- Columns that became sensitive and whose stored values scrub() has yet to remove.
    unscrubbed text[] not null default '{}',
    unscrubbed_tenant boolean not null default false
);

create table {changes}.outbox (
    -- A cache above 1 would hand out ids against commit order.
    id bigint generated always as identity (cache 1),
    transaction xid8 not null default pg_current_xact_id(),
    created_at timestamptz not null default transaction_timestamp(),
    dispatch_after timestamptz not null default clock_timestamp(),
    -- Equal for the rows of a transaction that form an unbroken chain. A row without one stands alone.
    stretch bigint,
    -- History only: nothing is delivered.
    quiet boolean not null default false,
    resource text not null,
    -- INSERT, UPDATE, DELETE, or SNAPSHOT for a backfill.
    op text not null,
    -- The JSON columns are text: a cast could fail, and that would fail the user's write.
    key text not null,
    old text,
    new text,
    -- An UPDATE that leaves the sensitive columns as they are has no new digests, and none at all
    -- if it is known to be the record's first write.
    old_digests text,
    new_digests text,
    changed text[],
    actor text,
    database_role text not null,
    -- The subscription that a SNAPSHOT is for. Without one it seeds history.
    audience text
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000, vacuum_truncate = false);

create index outbox_transaction on {changes}.outbox (transaction, id);

-- The dispatcher's plan for a backlog that is too large for one batch. Unlogged on purpose: a crash
-- or a failover, which can reuse transaction ids, empties it, and the dispatcher then scans in full.
create unlogged table {changes}.batches (
    lease bigint not null,
    part bigint not null,
    batch bigint not null,
    id_sum bigint not null,
    rows tid[] not null,
    primary key (lease, part)
);

-- Segments of changes, one JSON entry a line. The newest is never pruned: it carries the sequence.
create table {changes}.log (
    last bigint primary key,
    first bigint not null,
    created_at timestamptz not null default statement_timestamp(),
    entries text not null
);

create index log_time on {changes}.log (created_at, first);

create table {changes}.subscriptions (
    name text primary key,
    pattern text not null,
    former_names text[] not null default '{}',
    -- Everything up to this sequence is delivered or is a job.
    cursor bigint not null,
    paused boolean not null default false,
    -- Raised by whoever pauses, resumes or moves the cursor from outside. The worker then starts over.
    revision bigint not null default 1,
    -- The revision that its worker last started over with.
    obeyed_revision bigint not null default 0,
    -- Workers that died holding the subscription since the cursor last moved.
    crashes integer not null default 0,
    last_error text,
    last_error_at timestamptz,
    created_at timestamptz not null default statement_timestamp()
);

create table {changes}.history (
    sequence bigint not null,
    transaction bigint not null,
    started_at timestamptz not null,
    written_at timestamptz not null,
    resource text collate "C" not null,
    operation text not null,
    key text not null,
    before text,
    after text,
    -- A JSON array of columns.
    changed text,
    actor_id text,
    -- A JSON array.
    actor_roles text,
    database_role text not null,
    tenant text,
    -- Every index is per resource, so that a busy one never slows the reads of a quiet one.
    primary key (resource, written_at, sequence)
);

-- Hashes, because a value too long for an index entry would stop dispatch.
-- The last two let a read of one record pass over other actors and tenants without leaving the index.
create index history_record on {changes}.history
    (hashtextextended(resource || key, 0), sequence, written_at, hashtext(actor_id), hashtext(tenant));
create index history_actor on {changes}.history (hashtextextended(resource || actor_id, 0), written_at, sequence)
    where actor_id is not null;
create index history_tenant on {changes}.history (hashtextextended(resource || tenant, 0), written_at, sequence)
    where tenant is not null;

-- Backfills that have not finished.
create table {changes}.backfills (
    resource text not null,
    -- A subscription, or '' for history.
    audience text not null,
    -- The last key that was sent.
    position text,
    -- The transactions of the latest batches, newest first.
    in_flight xid8[] not null default '{}',
    rows bigint not null default 0,
    updated_at timestamptz not null default statement_timestamp(),
    primary key (resource, audience)
);

-- The default, pglz, takes several times as long over a large value.
do $$ begin
    alter table {changes}.outbox alter old set compression lz4, alter new set compression lz4;
    alter table {changes}.log alter entries set compression lz4;
    alter table {changes}.history alter before set compression lz4, alter after set compression lz4;
    alter table {jobs}.jobs alter payload set compression lz4;
exception when feature_not_supported then
    null;
end $$;
