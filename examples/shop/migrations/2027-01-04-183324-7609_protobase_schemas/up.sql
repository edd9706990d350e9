-- Written by `cargo protobase migrate`.
do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"jobs"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 1 then
        return;
    end if;

create schema "jobs";

-- Also how a process finds the schema, whatever its name.
create table "jobs".protobase_jobs (
    format integer not null
);
insert into "jobs".protobase_jobs values (1);

-- Every write of a worker is gated on a token from here. A takeover draws a new one.
create table "jobs".leases (
    name text primary key,
    token bigint generated always as identity unique,
    holder text not null,
    -- On a worker's own lease: the subscriptions that it can take, and its schedules.
    serves text[] not null default '{}',
    acquired_at timestamptz not null default statement_timestamp(),
    expires_at timestamptz not null
);

create type "jobs".state as enum ('waiting', 'blocked', 'running', 'dead');

create table "jobs".jobs (
    id bigint generated always as identity primary key,
    run_at timestamptz not null,
    created_at timestamptz not null default statement_timestamp(),
    lease bigint,
    state "jobs".state not null default 'waiting',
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

create index jobs_waiting on "jobs".jobs (kind, priority desc, run_at, id) where state = 'waiting';
create index jobs_held on "jobs".jobs (kind, state) where state in ('blocked', 'dead');
create index jobs_running on "jobs".jobs (lease) where state = 'running';
create index jobs_group on "jobs".jobs ("group", id) where "group" is not null;
create unique index jobs_group_running on "jobs".jobs ("group")
    where state = 'running' and "group" is not null;
-- A job gives up its key when it starts: work that arrives later needs a run of its own.
create unique index jobs_key on "jobs".jobs (kind, key) where key is not null;

-- Groups whose next job was locked when the one before it went.
create table "jobs".unreleased (
    "group" text collate "C" not null
);

create table "jobs".schedules (
    name text primary key,
    rule text not null,
    next_at timestamptz not null
);

-- Defined with the other functions. A stand-in lets the trigger be made with its table.
create function "jobs".release_groups() returns trigger language plpgsql as 'begin return null; end';

create trigger release_groups after delete on "jobs".jobs
    referencing old table as gone for each statement execute function "jobs".release_groups();

    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '"jobs"'::regnamespace and earlier = '{}'
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"jobs"'::regnamespace and oid <> all (earlier)
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
    -- What a role may do with every earlier table, or every earlier sequence, it may do with the new ones.
    for granted in
        select case new.relkind when 'S' then 'sequence ' else 'table ' end || new.oid::regclass as object,
            a.grantee, a.privilege_type
        from pg_catalog.pg_class new
        join pg_catalog.pg_class old on old.oid = any (earlier) and old.relkind = new.relkind
        cross join aclexplode(coalesce(old.relacl, acldefault(translate(old.relkind, 'S', 's')::"char", old.relowner))) a
        where new.relnamespace = '"jobs"'::regnamespace and new.oid <> all (earlier) and new.relkind in ('r', 'S')
            and a.grantee not in (0, new.relowner)
        group by new.oid, new.relkind, a.grantee, a.privilege_type
        having count(distinct old.oid) = (
            select count(*) from pg_catalog.pg_class where oid = any (earlier) and relkind = new.relkind)
    loop
        execute format('grant %s on %s to %s', granted.privilege_type, granted.object, granted.grantee::regrole);
    end loop;
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"changes"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"changes".protobase_changes') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"changes".protobase_changes') and a.attname = 'step') >= 1 then
        return;
    end if;

create schema "changes";

-- One row. Also how a process finds the schema, whatever its name.
create table "changes".protobase_changes (
    format integer not null,
    -- Raised by fence(). A worker stores nothing that it read under an earlier epoch.
    epoch bigint not null default 1,
    -- The fingerprint of each edition of the shared functions, the current one last.
    editions text[] not null default '{}',
    -- A hash of those functions as installed, which shows a later edit.
    seal text
);
insert into "changes".protobase_changes values (1);

-- What the triggers capture. A row outlives its triggers, since history and backlog do.
create table "changes".resources (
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

create table "changes".outbox (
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

create index outbox_transaction on "changes".outbox (transaction, id);

-- The dispatcher's plan for a backlog that is too large for one batch. Unlogged on purpose: a crash
-- or a failover, which can reuse transaction ids, empties it, and the dispatcher then scans in full.
create unlogged table "changes".batches (
    lease bigint not null,
    part bigint not null,
    batch bigint not null,
    id_sum bigint not null,
    rows tid[] not null,
    primary key (lease, part)
);

-- Segments of changes, one JSON entry a line. The newest is never pruned: it carries the sequence.
create table "changes".log (
    last bigint primary key,
    first bigint not null,
    created_at timestamptz not null default statement_timestamp(),
    entries text not null
);

create index log_time on "changes".log (created_at, first);

create table "changes".subscriptions (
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

create table "changes".history (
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
create index history_record on "changes".history
    (hashtextextended(resource || key, 0), sequence, written_at, hashtext(actor_id), hashtext(tenant));
create index history_actor on "changes".history (hashtextextended(resource || actor_id, 0), written_at, sequence)
    where actor_id is not null;
create index history_tenant on "changes".history (hashtextextended(resource || tenant, 0), written_at, sequence)
    where tenant is not null;

-- Backfills that have not finished.
create table "changes".backfills (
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
    alter table "changes".outbox alter old set compression lz4, alter new set compression lz4;
    alter table "changes".log alter entries set compression lz4;
    alter table "changes".history alter before set compression lz4, alter after set compression lz4;
    alter table "jobs".jobs alter payload set compression lz4;
exception when feature_not_supported then
    null;
end $$;

    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '"changes"'::regnamespace and earlier = '{}'
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"changes"'::regnamespace and oid <> all (earlier)
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
    -- What a role may do with every earlier table, or every earlier sequence, it may do with the new ones.
    for granted in
        select case new.relkind when 'S' then 'sequence ' else 'table ' end || new.oid::regclass as object,
            a.grantee, a.privilege_type
        from pg_catalog.pg_class new
        join pg_catalog.pg_class old on old.oid = any (earlier) and old.relkind = new.relkind
        cross join aclexplode(coalesce(old.relacl, acldefault(translate(old.relkind, 'S', 's')::"char", old.relowner))) a
        where new.relnamespace = '"changes"'::regnamespace and new.oid <> all (earlier) and new.relkind in ('r', 'S')
            and a.grantee not in (0, new.relowner)
        group by new.oid, new.relkind, a.grantee, a.privilege_type
        having count(distinct old.oid) = (
            select count(*) from pg_catalog.pg_class where oid = any (earlier) and relkind = new.relkind)
    loop
        execute format('grant %s on %s to %s', granted.privilege_type, granted.object, granted.grantee::regrole);
    end loop;
end
$body$;

do $body$
declare
    patience interval := coalesce(nullif(current_setting('changes.lock_timeout', true), ''), '15s');
    deadline timestamptz := clock_timestamp() + patience;
    before text := current_setting('lock_timeout');
    -- Where one schema has had the step, some may be gone.
    tables text[] := array(select name from unnest(array['"jobs".protobase_jobs', '"jobs".leases']::text[]) name where to_regclass(name) is not null);
    busy text;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 2 then
        return;
    end if;
    -- No writer waits for this lock, and waiting for it makes autovacuum give way.
    perform set_config('lock_timeout', (extract(epoch from patience) * 1000)::bigint::text, true);
    execute format('lock table %s in share update exclusive mode', array_to_string(tables, ', '));
    -- A queued lock holds up every later writer, so each try is short, and ends before a deadlock aborts anyone.
    perform set_config('lock_timeout', '150ms', true);
    loop
        begin
            foreach busy in array tables loop
                execute format('lock table %s', busy);
            end loop;
            exit;
        exception when lock_not_available or deadlock_detected then
            if clock_timestamp() >= deadline then
                raise lock_not_available using message = format(
                    'lock timeout: a long transaction is using %s. Nothing is lost; run the migration again', busy);
            end if;
        end;
        perform pg_sleep(0.2);
    end loop;
    perform set_config('lock_timeout', before, true);
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"jobs"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 2 then
        return;
    end if;

-- Without a replica identity, a publication of all tables makes updates and deletes fail.
alter table "jobs".protobase_jobs replica identity full;
delete from "jobs".protobase_jobs;
alter table "jobs".protobase_jobs
    add single boolean primary key default true check (single),
    add step integer not null default 1,
    -- The earliest format whose builds may still work here. Null means `format` itself.
    add oldest_reader integer,
    alter format set default 2;
insert into "jobs".protobase_jobs default values;

-- This stops the workers of format 1: they lose their leases, and cannot take new ones.
delete from "jobs".leases;
alter table "jobs".leases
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
create unique index leases_current on "jobs".leases (purpose, name, shard) where not superseded;
-- Random, since a standby that is promoted would give a counter's last values out again.
alter table "jobs".leases alter token set default hashtextextended(gen_random_uuid()::text, 0);

-- What each live worker is able to take on.
create table "jobs".offers (
    worker bigint not null references "jobs".leases (token) on delete cascade,
    -- `subscription` or `schedule`.
    purpose text not null,
    name text not null,
    -- Of a subscription: how many declared events the worker's build gives it.
    breadth integer,
    -- Of a schedule.
    rule text,
    primary key (worker, purpose, name)
);

    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '"jobs"'::regnamespace and earlier = '{}'
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"jobs"'::regnamespace and oid <> all (earlier)
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
    -- What a role may do with every earlier table, or every earlier sequence, it may do with the new ones.
    for granted in
        select case new.relkind when 'S' then 'sequence ' else 'table ' end || new.oid::regclass as object,
            a.grantee, a.privilege_type
        from pg_catalog.pg_class new
        join pg_catalog.pg_class old on old.oid = any (earlier) and old.relkind = new.relkind
        cross join aclexplode(coalesce(old.relacl, acldefault(translate(old.relkind, 'S', 's')::"char", old.relowner))) a
        where new.relnamespace = '"jobs"'::regnamespace and new.oid <> all (earlier) and new.relkind in ('r', 'S')
            and a.grantee not in (0, new.relowner)
        group by new.oid, new.relkind, a.grantee, a.privilege_type
        having count(distinct old.oid) = (
            select count(*) from pg_catalog.pg_class where oid = any (earlier) and relkind = new.relkind)
    loop
        execute format('grant %s on %s to %s', granted.privilege_type, granted.object, granted.grantee::regrole);
    end loop;
    alter table "jobs".protobase_jobs alter step set default 2;
    update "jobs".protobase_jobs set step = default;
end
$body$;

do $body$
declare
    patience interval := coalesce(nullif(current_setting('changes.lock_timeout', true), ''), '15s');
    deadline timestamptz := clock_timestamp() + patience;
    before text := current_setting('lock_timeout');
    -- Where one schema has had the step, some may be gone.
    tables text[] := array(select name from unnest(array['"changes".protobase_changes', '"changes".log', '"changes".history', '"changes".subscriptions', '"changes".batches', '"jobs".protobase_jobs', '"jobs".schedules', '"jobs".unreleased', '"changes".resources', '"jobs".jobs', '"changes".outbox']::text[]) name where to_regclass(name) is not null);
    busy text;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 3
        and (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"changes".protobase_changes') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"changes".protobase_changes') and a.attname = 'step') >= 3 then
        return;
    end if;
    -- No writer waits for this lock, and waiting for it makes autovacuum give way.
    perform set_config('lock_timeout', (extract(epoch from patience) * 1000)::bigint::text, true);
    execute format('lock table %s in share update exclusive mode', array_to_string(tables, ', '));
    -- A queued lock holds up every later writer, so each try is short, and ends before a deadlock aborts anyone.
    perform set_config('lock_timeout', '150ms', true);
    loop
        begin
            foreach busy in array tables loop
                execute format('lock table %s', busy);
            end loop;
            exit;
        exception when lock_not_available or deadlock_detected then
            if clock_timestamp() >= deadline then
                raise lock_not_available using message = format(
                    'lock timeout: a long transaction is using %s. Nothing is lost; run the migration again', busy);
            end if;
        end;
        perform pg_sleep(0.2);
    end loop;
    perform set_config('lock_timeout', before, true);
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"jobs"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 3 then
        return;
    end if;

alter table "jobs".jobs
    -- Set on a delivery. Its kind and group follow from these two, and are only ever compared.
    add subscription text collate "C",
    -- The hash of the record whose order it keeps. Null when the subscription is unordered.
    add record bigint,
    -- Its payload lost a value while it ran, so a failure of that attempt is neither stored nor counted.
    add redacted boolean not null default false,
    -- A JSON object of text, from whoever enqueued it.
    add metadata text;

alter table "jobs".unreleased replica identity full;

-- The job of the latest tick.
alter table "jobs".schedules add last_job bigint;

    alter table "jobs".protobase_jobs alter step set default 3;
    update "jobs".protobase_jobs set step = default;
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"changes"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"changes".protobase_changes') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"changes".protobase_changes') and a.attname = 'step') >= 3 then
        return;
    end if;

-- Without a replica identity, a publication of all tables makes updates and deletes fail.
alter table "changes".protobase_changes replica identity full;
delete from "changes".protobase_changes
where ctid <> (select ctid from "changes".protobase_changes order by epoch desc limit 1);
alter table "changes".protobase_changes
    add single boolean primary key default true check (single),
    add step integer not null default 1,
    -- The earliest format whose builds may still work here. Null means `format` itself.
    add oldest_reader integer,
    -- The value of incarnation() under which the log was last numbered.
    add incarnation bigint,
    alter format set default 2;
update "changes".protobase_changes set format = default, epoch = epoch + 1;

-- A unique index would serve as the identity too, but writers would wait while it is built.
alter table "changes".outbox
    replica identity full,
    -- The `metadata` setting, as the writer spelt it.
    add metadata text;

-- The outbox ids that the segment's event ids are made from. Null if format 1 wrote it.
alter table "changes".log add writes int8range;

-- The sequences that were passed over when the server changed. They count towards no backlog.
create table "changes".jumps (
    skipped int8range primary key
);

alter table "changes".subscriptions
    -- The one tenant that it is for.
    add tenant text,
    -- The resources whose events it takes.
    add resources text[],
    add shards integer not null default 1,
    -- A pending change of `shards`, which takes effect once every shard has reached the sequence.
    add next_shards integer,
    add reshard_at bigint;

alter table "changes".history
    -- The outbox row, and the place in it, that event ids are made from. Null if format 1 wrote it.
    add write_id bigint,
    add write_place integer,
    -- The tenant that the change took the record away from.
    add former_tenant text,
    -- Only where keys that are spelt differently can be equal: PostgreSQL's hash of the key.
    add key_hash bigint,
    -- A JSON object of text.
    add metadata text;

-- The key, with its types and collations, that `history.key_hash` was last computed for.
alter table "changes".resources add hashed_key jsonb;

alter table "changes".resources
    -- The keys that the table had before, each as a capture lists it.
    add former_keys jsonb not null default '[]',
    -- The table's columns as migrations found them, by the names of the sensitive ones: see
    -- noted_columns(). It replaces `relation` and `sensitive_places`, which released migrations still write.
    add noted_columns jsonb not null default '{}',
    alter sensitive_places set default '{}';

update "changes".resources r
set noted_columns = jsonb_build_object(pg_catalog.jsonb_path_query_array(r.capture, '$.sensitive[*].name')::text,
    jsonb_build_object('relation', c.oid, 'names', array(
        select case when not attisdropped then attname end from pg_catalog.pg_attribute
        where attrelid = c.oid and attnum > 0 order by attnum)))
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
where r.captured and n.nspname = r.capture ->> 'schema' and c.relname = r.capture ->> 'table';

drop table "changes".batches;

-- The dispatcher that has looked at the whole outbox, and since then only at later transactions.
-- Unlogged on purpose: a crash or a failover, which can reuse transaction ids, empties it.
create unlogged table "changes".outbox_reader (
    lease bigint primary key
);

-- A row says that one server gave out all the outbox's transaction ids. It holds its own `xmin` and
-- `tableoid`, so a copy of it, as in a restored dump, says nothing.
create table "changes".outbox_origin (
    written_by xid8 primary key,
    written_to oid not null
);
-- By the size, since a scan would hold writers up. Otherwise the first dispatcher does this.
insert into "changes".outbox_origin
select pg_current_xact_id(), '"changes".outbox_origin'::regclass where pg_relation_size('"changes".outbox') = 0;

-- Format 2 has room for shards, messages and customers' endpoints. This build leaves these tables empty.

-- The cursors of a subscription that has several shards. Its own is then the lowest of them.
create table "changes".shards (
    subscription text not null references "changes".subscriptions on update cascade on delete cascade,
    shard integer not null,
    cursor bigint not null,
    crashes integer not null default 0,
    obeyed_revision bigint not null default 0,
    primary key (subscription, shard)
);

-- Durable events that are not rows.
create table "changes".messages (
    name text primary key,
    descriptor jsonb not null
);

create table "changes".endpoints (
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
create table "changes".endpoint_backlog (
    endpoint uuid not null references "changes".endpoints on delete cascade,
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
create table "changes".attempts (
    id bigint generated always as identity primary key,
    endpoint uuid references "changes".endpoints on delete cascade,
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

    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '"changes"'::regnamespace and earlier = '{}'
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"changes"'::regnamespace and oid <> all (earlier)
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
    -- What a role may do with every earlier table, or every earlier sequence, it may do with the new ones.
    for granted in
        select case new.relkind when 'S' then 'sequence ' else 'table ' end || new.oid::regclass as object,
            a.grantee, a.privilege_type
        from pg_catalog.pg_class new
        join pg_catalog.pg_class old on old.oid = any (earlier) and old.relkind = new.relkind
        cross join aclexplode(coalesce(old.relacl, acldefault(translate(old.relkind, 'S', 's')::"char", old.relowner))) a
        where new.relnamespace = '"changes"'::regnamespace and new.oid <> all (earlier) and new.relkind in ('r', 'S')
            and a.grantee not in (0, new.relowner)
        group by new.oid, new.relkind, a.grantee, a.privilege_type
        having count(distinct old.oid) = (
            select count(*) from pg_catalog.pg_class where oid = any (earlier) and relkind = new.relkind)
    loop
        execute format('grant %s on %s to %s', granted.privilege_type, granted.object, granted.grantee::regrole);
    end loop;
    alter table "changes".protobase_changes alter step set default 3;
    update "changes".protobase_changes set step = default;
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"jobs"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"jobs".protobase_jobs') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"jobs".protobase_jobs') and a.attname = 'step') >= 4 then
        return;
    end if;

update "jobs".jobs
set subscription = substr(kind, length('deliver:') + 1), record = ('x' || right("group", 16))::bit(64)::bigint
where kind like 'deliver:%';

    alter table "jobs".protobase_jobs alter step set default 4;
    update "jobs".protobase_jobs set step = default;
end
$body$;

do $body$
declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('"changes"'));
    granted record;
begin
    if (select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('"changes".protobase_changes') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('"changes".protobase_changes') and a.attname = 'step') >= 4 then
        return;
    end if;

update "changes".history h
set former_tenant = (
    select value from json_each_text(h.before::json) where key = any (t.columns) and value is distinct from h.tenant limit 1)
from (
    select r.name, array(select jsonb_array_elements_text((field -> 'was') || (field -> 'column'))) as columns
    from "changes".resources r, jsonb_array_elements(r.descriptor -> 'fields') field
    where field -> 'column' = r.descriptor -> 'tenant'
) t
where h.resource = t.name and h.changed::jsonb ?| t.columns;

-- Where the tenant is part of the key, a move is a delete and a create whose keys differ in it alone.
update "changes".history h
set changed = jsonb_build_array(m.tenant_column)::text
from (
    select e.resource, k.name as tenant_column, array_agg(e.ctid) as halves
    from "changes".resources r
    join jsonb_array_elements_text(r.descriptor -> 'key') with ordinality k (name, place) on k.name = r.descriptor ->> 'tenant'
    join "changes".history e on e.resource = r.name and e.key like '[%' and (e.before is null or e.after is null)
    where e.operation in ('create', 'delete')
    group by e.resource, k.name, e.transaction, e.started_at, e.key::jsonb - (k.place::integer - 1)
    having count(*) > 1 and bool_or(e.operation = 'create') and bool_or(e.operation = 'delete')
) m, unnest(m.halves) half
where h.ctid = half;

-- The last column lets a read of one record pass over the others without leaving the index.
create index history_former_tenant on "changes".history
    (hashtextextended(resource || former_tenant, 0), written_at, sequence, hashtext(key)) where former_tenant is not null;
create index history_key_hash on "changes".history (key_hash) where key_hash is not null;
create index log_writes on "changes".log using gist (writes) where writes is not null;

    alter table "changes".protobase_changes alter step set default 4;
    update "changes".protobase_changes set step = default;
end
$body$;


-- Fails unless the lease is still held, and keeps it from changing hands until commit, or until it
-- has long run out. So what the caller then writes must be guarded by its own row locks too.
create or replace function "jobs".hold(lease_token bigint) returns void
language plpgsql as $$
begin
    perform from "jobs".leases where token = lease_token and not superseded for key share;
    if not found then
        raise 'another worker took over' using constraint = 'protobase_stale';
    end if;
end $$;

-- Takes a lease unless it is held, and then gives its token. `after_crash` says that it had run out.
create or replace function "jobs".acquire(
    lease_purpose text, lease_name text, new_holder text, seconds float8, offered json,
    out lease_token bigint, out after_crash boolean
) language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    delete from "jobs".leases where token in (
        select token from "jobs".leases
        where purpose = lease_purpose and name = lease_name and not superseded and expires_at <= statement_timestamp()
        for update skip locked);
    if not found then
        -- PostgreSQL cannot take a lock from a stopped backend, so a takeover waits for one only briefly.
        update "jobs".leases set superseded = true where token in (
            select token from "jobs".leases
            where purpose = lease_purpose and name = lease_name and not superseded
              and expires_at <= statement_timestamp() - make_interval(secs => seconds / 5)
            for no key update skip locked);
    end if;
    after_crash := found;
    insert into "jobs".leases (purpose, name, holder, expires_at)
    values (lease_purpose, lease_name, new_holder, statement_timestamp() + make_interval(secs => seconds))
    on conflict do nothing
    returning token into lease_token;
    if found then
        insert into "jobs".offers (worker, purpose, name, breadth, rule)
        select lease_token, o.* from json_to_recordset(offered) o (purpose text, name text, breadth integer, rule text)
        on conflict do nothing;
    end if;
end $$;

-- The workers' functions turn sequential scans off: their plans are cached, and these tables go
-- from empty to huge and back faster than statistics follow. A group is asked for as a range, since
-- with `=` the planner may walk the primary key and filter.

create or replace function "jobs".enqueue(
    kind text,
    payload anycompatible default '{}'::text,
    run_at timestamptz default null,
    priority integer default 0,
    key text default null,
    group_name text default null
) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_column
declare
    body text;
    job bigint;
begin
    -- The caller picks the type, and a cast of theirs must not run with our rights.
    if pg_typeof(enqueue.payload) not in ('text'::regtype, 'varchar'::regtype, 'json'::regtype, 'jsonb'::regtype) then
        raise 'a job''s payload must be json, jsonb or text, not %', pg_typeof(enqueue.payload)
            using hint = 'Wrap it in to_json().', errcode = 'invalid_parameter_value';
    end if;
    body := coalesce(enqueue.payload::text::json::text, 'null');
    if coalesce(enqueue.kind, '') = '' or enqueue.kind like 'deliver:%' or group_name like 'deliver:%' then
        raise 'a job needs a kind, and neither its kind nor its group may start with "deliver:"'
            using errcode = 'invalid_parameter_value';
    end if;
    if greatest(octet_length(enqueue.kind), octet_length(enqueue.key), octet_length(group_name)) > 1000
        or octet_length(body) > 64 * 1024 * 1024 then
        raise 'a job''s kind, key and group can each hold 1000 bytes, and its payload 64 MB'
            using hint = 'Store the data in a table and pass its id.', errcode = 'program_limit_exceeded';
    end if;
    insert into "jobs".jobs as j (kind, payload, run_at, priority, key, "group")
    values (enqueue.kind, body, coalesce(enqueue.run_at, statement_timestamp()), coalesce(enqueue.priority, 0),
            enqueue.key, group_name)
    -- The update locks the waiting job, so it cannot run before the caller's writes are visible.
    on conflict (kind, key) where key is not null do update
        set payload = excluded.payload, run_at = least(j.run_at, excluded.run_at),
            priority = greatest(j.priority, excluded.priority)
    returning j.id into job;
    return job;
end $$;

-- Unblocks a group's first job. It never waits, as a user's transaction may have that job locked.
create or replace function "jobs".release_group(group_name text) returns void
language plpgsql as $$
declare
    head bigint := (
        select id from "jobs".jobs where "group" between group_name and group_name order by "group", id limit 1);
    head_state "jobs".state;
begin
    select state into head_state from "jobs".jobs where id = head for no key update skip locked;
    if head_state = 'blocked' then
        update "jobs".jobs set state = 'waiting', lease = null where id = head;
    elsif head_state is null and head is not null then
        insert into "jobs".unreleased values (group_name);
    end if;
end $$;

-- The first job of a group is never left blocked, whoever deletes the one before it.
create or replace function "jobs".release_groups() returns trigger
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
    perform "jobs".release_group(g."group") from (select distinct "group" from gone where "group" is not null) g;
    return null;
end $$;

-- The highest priority under `below`, and over `above` if given, that has a due job. One probe per
-- priority, so that jobs scheduled for later cost nothing.
create or replace function "jobs".due_priority(job_kind text, below bigint, above integer, due timestamptz)
returns integer
language plpgsql stable set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    first record;
begin
    loop
        select priority, run_at into first from "jobs".jobs
        where state = 'waiting' and kind = job_kind and priority < below and priority > coalesce(above, -2147483649)
        order by priority desc, run_at limit 1;
        if not found or first.run_at <= due then
            return first.priority;
        end if;
        below := first.priority;
    end loop;
end $$;

-- Whether a locked, waiting job is next in its group. If not, it and those behind it step out of
-- the waiting jobs' index, where they would stand in other groups' way.
create or replace function "jobs".leads_group(job bigint, group_name text) returns boolean
language plpgsql as $$
begin
    -- The lock makes whoever deletes the earlier job wait, and then see what is blocked here.
    perform from "jobs".jobs where "group" >= group_name and ("group", id) < (group_name, job)
    order by "group" desc, id desc limit 1 for key share skip locked;
    if found then
        update "jobs".jobs set state = 'blocked' where id = any (array(
            select id from "jobs".jobs
            where "group" <= group_name and ("group", id) >= (group_name, job) and state is not distinct from 'waiting'
            for update skip locked));
        return false;
    end if;
    if exists (select from "jobs".jobs where "group" >= group_name and ("group", id) < (group_name, job)) then
        return false;
    end if;
    -- A later job that committed first is running.
    update "jobs".jobs set run_at = greatest(run_at, statement_timestamp()) + interval '100 ms'
    where id = job and exists (select from "jobs".jobs where "group" = group_name and state = 'running');
    return not found;
end $$;

-- Starts up to `wanted` jobs. The caller starts the first `idle` at once; only those can be a last
-- attempt or a suspect, since a crash counts against every claimed job. Given the place of an earlier
-- job, it takes only higher priorities, and that priority from there on.
create or replace function "jobs".claim(
    job_kind text, lease_token bigint, wanted integer, idle integer, suspects integer,
    most_attempts integer, due timestamptz, after_priority integer, after_run_at timestamptz, after_id bigint
) returns table (
    id bigint, attempts integer, suspect boolean, "group" text, payload text, priority integer, run_at timestamptz)
language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    level bigint := 2147483648;
    candidate record;
    chosen tid[] := '{}';
    taken integer := 0;
    bytes bigint := 0;
begin
    perform "jobs".hold(lease_token);
    while taken < wanted and bytes < 16 * 1024 * 1024 loop
        level := coalesce("jobs".due_priority(job_kind, level, after_priority, due),
            case when level > after_priority then after_priority end);
        exit when level is null;
        for candidate in
            select j.ctid as row, j.id, j."group", j.suspect, j.attempts + 1 >= most_attempts as last_attempt,
                   octet_length(j.payload) as size
            from "jobs".jobs j
            where j.state = 'waiting' and j.kind = job_kind and j.priority = level and j.run_at <= due
              and (j.run_at, j.id) > (case level when after_priority then after_run_at else '-infinity' end,
                                      case level when after_priority then after_id else 0 end)
              and (suspects > 0 or not j.suspect)
            order by j.run_at, j.id limit wanted - taken for no key update skip locked
        loop
            if candidate.suspect or candidate.last_attempt or candidate."group" is not null then
                continue when (candidate.suspect or candidate.last_attempt) and taken >= idle;
                continue when candidate.suspect and suspects = 0;
                continue when candidate."group" is not null
                    and not "jobs".leads_group(candidate.id, candidate."group");
                suspects := suspects - candidate.suspect::integer;
            end if;
            taken := taken + 1;
            chosen[taken] := candidate.row;
            bytes := bytes + candidate.size;
            exit when bytes >= 16 * 1024 * 1024;
        end loop;
    end loop;
    return query
        with started as (
            update "jobs".jobs j
            set state = 'running', lease = lease_token, attempts = j.attempts + 1,
                max_attempts = most_attempts, key = null, redacted = false
            where j.ctid = any (chosen)
            returning j.*)
        select s.id, s.attempts, s.suspect, s."group"::text, s.payload, s.priority, s.run_at from started s
        order by s.priority desc, s.run_at, s.id;
end $$;

-- Deletes what succeeded and reschedules what failed. Returns how many of `done` were still ours.
create or replace function "jobs".settle(lease_token bigint, done bigint[], failed json, due timestamptz, flush boolean)
returns bigint
language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    deleted bigint;
    failure record;
begin
    if not flush then
        perform set_config('synchronous_commit', 'off', true);
    end if;
    -- `is not distinct from` keeps the planner on the primary key.
    delete from "jobs".jobs where id = any (done) and lease is not distinct from lease_token;
    get diagnostics deleted = row_count;
    for failure in
        select * from json_to_recordset(failed) f(id bigint, attempts integer, error text, delay float8)
    loop
        -- Its payload lost a value meanwhile: the error may quote that, and the attempt says nothing of what is left.
        update "jobs".jobs set state = 'waiting', run_at = due, attempts = greatest(attempts - 1, 0), lease = null, redacted = false
        where id = failure.id and lease is not distinct from lease_token and state is not distinct from 'running' and redacted;
        update "jobs".jobs
        set state = (case when failure.delay is null then 'dead' else 'waiting' end)::"jobs".state,
            run_at = due + make_interval(secs => coalesce(failure.delay, 0)),
            attempts = failure.attempts, last_error = failure.error, lease = null, suspect = false
        where id = failure.id and lease is not distinct from lease_token and state is not distinct from 'running';
    end loop;
    return deleted;
end $$;

-- Takes back the jobs of workers that are gone, and releases the groups that had to wait.
create or replace function "jobs".reap(due timestamptz) returns void
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    lost bigint[];
    groups text[];
begin
    with retried as (delete from "jobs".unreleased returning "group")
    select array_agg(distinct "group") into groups from retried;
    perform "jobs".release_group(unnest(groups));

    -- Other leases stay until they are taken over, which tells the next holder of the crash.
    update "jobs".leases set superseded = true where token in (
        select token from "jobs".leases
        where purpose = 'worker' and not superseded and expires_at < statement_timestamp() for no key update skip locked);
    delete from "jobs".leases where token in (select token from "jobs".leases where superseded for update skip locked);
    lost := array(
        select lease from "jobs".jobs where state = 'running'
        except select token from "jobs".leases where not superseded);
    update "jobs".jobs
    set state = (case when attempts >= max_attempts then 'dead' else 'waiting' end)::"jobs".state,
        -- At random, or a job that ran beside the culprit would do so every time.
        run_at = case when suspect then due + make_interval(secs => least(attempts, 60) * (1 + random())) else run_at end,
        suspect = true, lease = null, last_error = 'its worker died or froze while it ran'
    where id = any (array(
        select id from "jobs".jobs where state = 'running' and lease = any (lost) for update skip locked));
end $$;

-- Call first in any transaction that changes the catalog or rewrites stored changes. It waits for
-- the workers' writes under way, and makes each worker drop what it holds in memory.
create or replace function "changes".fence() returns void
language sql set search_path = pg_catalog, pg_temp as $$
    update "changes".protobase_changes set epoch = epoch + 1
$$;

-- Differs whenever commits may have been lost: on a promoted standby, on a server that was started
-- from a backup, and in a restored dump. A plain restart cannot be told from those, so it counts too.
create or replace function "changes".incarnation() returns bigint
language plpgsql stable as $$
begin
    return pg_catalog.hashtextextended(pg_catalog.concat(
        extract(epoch from pg_catalog.pg_postmaster_start_time()), pg_catalog.pg_relation_filepath('"changes".log')), 0);
end $$;

-- Fails on another server than the one that the caller read from.
create or replace function "changes".check_incarnation(seen_incarnation bigint) returns void
language plpgsql as $$
begin
    if seen_incarnation <> "changes".incarnation() then
        raise 'the server was restarted or replaced' using constraint = 'protobase_stale';
    end if;
end $$;

-- Also fails if fence() was called since `seen_epoch`, and makes the next call wait until commit.
create or replace function "changes".hold_epoch(seen_incarnation bigint, seen_epoch bigint) returns void
language plpgsql as $$
begin
    perform "changes".check_incarnation(seen_incarnation);
    perform from "changes".protobase_changes where epoch = seen_epoch for share;
    if not found then
        raise 'a migration or an erasure changed what is stored' using constraint = 'protobase_stale';
    end if;
end $$;

-- Call before reading the log's head in order to add to it. The lease alone does not keep two
-- dispatchers apart: one whose lease was superseded may still be in a statement.
create or replace function "changes".lock_numbering() returns void
language plpgsql as $$
begin
    perform pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('protobase'), '"changes".log'::regclass::oid::integer);
end $$;

-- The last sequence given out; call it before numbering anything. In a new incarnation the log may
-- lack changes that were delivered, so the sequence jumps to the clock's microseconds: numbering
-- is slower than the clock, and never gets ahead of it. An empty segment covers what is passed over.
create or replace function "changes".resume_numbering() returns bigint
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    head bigint;
    target bigint;
    is_rewound boolean;
begin
    perform "changes".lock_numbering();
    update "changes".protobase_changes set incarnation = "changes".incarnation()
    where incarnation is distinct from "changes".incarnation();
    is_rewound := found;
    select coalesce((select max(last) from "changes".log), 0), (select max(cursor) from "changes".subscriptions)
    into head, target;
    -- A cursor is past the head when the log was emptied by hand, or left out of a dump.
    if not (is_rewound or coalesce(target, 0) > head) then
        return head;
    end if;
    target := greatest(head + 1, target, extract(epoch from clock_timestamp()) * 1000000);
    insert into "changes".log (first, last, entries) values (head + 1, target, '');
    delete from "changes".jumps where upper(skipped) > head + 1;
    insert into "changes".jumps values (int8range(head, target, '(]'));
    return target;
end $$;

-- How many changes were numbered after one sequence, up to and including another.
create or replace function "changes".count_between(after bigint, through bigint) returns bigint
language sql stable as $$
    select greatest(through - after - coalesce(sum(least(upper(skipped) - 1, through) - greatest(lower(skipped) - 1, after)), 0), 0)::bigint
    from "changes".jumps
    where upper(skipped) - 1 > after and lower(skipped) <= through
$$;

-- The dispatcher's functions turn sequential scans off: the outbox goes from empty to huge and back
-- faster than statistics follow. None of them handles more than a batch's worth of rows.

-- The outbox, with roughly the bytes of each row. `octet_length` does not decompress.
create or replace function "changes".sized_outbox()
returns table (
    "row" tid, id bigint, transaction xid8, created_at timestamptz, resource text, key text, size bigint)
language sql stable as $$
    select o.ctid, o.id, o.transaction, o.created_at, o.resource, o.key,
           200::bigint + octet_length(o.key) + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
               + coalesce(octet_length(o.old_digests), 0) + coalesce(octet_length(o.new_digests), 0)
               + coalesce(octet_length(o.actor), 0) + coalesce(octet_length(o.metadata), 0)
               + coalesce(octet_length(o.audience), 0) + coalesce(cardinality(o.changed), 0) * 64
    from "changes".outbox o
$$;

-- The rows of the transactions that ended between two snapshots. That passes over open transactions,
-- and over the dead index entries that an old one keeps vacuum from removing.
create or replace function "changes".undrained(drained pg_snapshot, current pg_snapshot)
returns table ("row" tid, id bigint, size bigint)
language sql stable as $$
    select o.row, o.id, o.size from "changes".sized_outbox() o
    where o.transaction >= pg_snapshot_xmax(drained) and o.transaction < pg_snapshot_xmax(current)
    union all
    select o.row, o.id, o.size from "changes".sized_outbox() o
    where o.transaction = any (array(select x from pg_snapshot_xip(drained) x where pg_visible_in_snapshot(x, current)))
$$;

-- Whether one server gave out all the outbox's transaction ids. A restored row has another's.
create or replace function "changes".outbox_is_local() returns boolean
language sql stable as $$
    select coalesce(bool_and(xmin = written_by::xid and tableoid = written_to), false) from "changes".outbox_origin
$$;

-- Call it once all the rows of some snapshot are dispatched: any others were written here.
create or replace function "changes".mark_outbox_local(lease_token bigint, seen_incarnation bigint) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform "jobs".hold(lease_token), "changes".check_incarnation(seen_incarnation);
    delete from "changes".outbox_origin;
    insert into "changes".outbox_origin values (pg_current_xact_id(), '"changes".outbox_origin'::regclass);
end $$;

-- Fails if transaction ids may have been given out again since this dispatcher first looked.
create or replace function "changes".check_outbox_reader(lease_token bigint) returns void
language plpgsql as $$
begin
    if not exists (select from "changes".outbox_reader where lease = lease_token) then
        raise 'the server crashed, or another worker took over' using constraint = 'protobase_stale';
    end if;
end $$;

-- What `snapshot` shows and `drained` did not: as `rows` if that is one batch, or else null.
-- `most_writers` is how many transactions can be open at once.
create or replace function "changes".pending(
    lease_token bigint, drained pg_snapshot, batch_bytes integer, most_rows integer,
    out snapshot text, out rows tid[], out id_sum bigint, out is_local boolean, out most_writers integer
) language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    everything pg_snapshot;
    bytes bigint;
begin
    is_local := true;
    if drained is null then
        perform "jobs".hold(lease_token);
        delete from "changes".outbox_reader;
        insert into "changes".outbox_reader values (lease_token);
        is_local := "changes".outbox_is_local()
            and not exists (select from "changes".outbox where transaction >= pg_snapshot_xmax(pg_current_snapshot()));
        drained := '1:1:';
        everything := '9223372036854775807:9223372036854775807:';
    else
        perform "changes".check_outbox_reader(lease_token);
    end if;

    select pg_current_snapshot(), coalesce(array_agg(u.row), '{}'), coalesce(sum(u.id & 4294967295), 0),
           coalesce(sum(u.size), 0)
    into snapshot, rows, id_sum, bytes
    from (select * from "changes".undrained(drained, coalesce(everything, pg_current_snapshot())) limit most_rows) u;
    if bytes > batch_bytes then
        rows := null;
        most_writers := current_setting('max_connections')::integer + current_setting('max_worker_processes')::integer
            + current_setting('max_prepared_transactions')::integer;
    end if;
end $$;

-- The first transactions that lie strictly between one of `lows` and its match in `highs`, each with
-- its last outbox id. Fewer than `wanted` means all. A step reads many small transactions, or skips
-- to the end of a large one.
create or replace function "changes".outbox_transactions(
    lease_token bigint, lows xid8[], highs xid8[], wanted integer, out transactions xid8[], out last_ids bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set enable_hashagg = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    low xid8;
    high xid8;
    step record;
begin
    perform "changes".check_outbox_reader(lease_token);
    transactions := '{}';
    last_ids := '{}';
    for low, high in select * from unnest(lows, highs) loop
        loop
            select array_agg(t.transaction) as transactions, array_agg(t.last_id) as last_ids into step
            from (
                select o.transaction, max(o.id) as last_id
                from (select transaction, id from "changes".outbox where transaction > low and transaction < high
                      order by transaction, id limit 64) o
                group by o.transaction order by o.transaction) t;
            exit when step.transactions is null;
            transactions := transactions || step.transactions;
            last_ids := last_ids || step.last_ids;
            low := transactions[cardinality(transactions)];
            last_ids[cardinality(last_ids)] := (
                select id from "changes".outbox where transaction = low order by id desc limit 1);
            if cardinality(transactions) >= wanted then
                return;
            end if;
        end loop;
    end loop;
end $$;

-- The first rows of these transactions, in that order. `places` counts the transactions from 1.
create or replace function "changes".outbox_rows(
    lease_token bigint, transactions xid8[], most_rows integer,
    out places bigint[], out rows tid[], out ids bigint[], out sizes bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    perform "changes".check_outbox_reader(lease_token);
    select coalesce(array_agg(r.place), '{}'), coalesce(array_agg(r.row), '{}'), coalesce(array_agg(r.id), '{}'),
           coalesce(array_agg(r.size), '{}')
    into places, rows, ids, sizes
    from (
        -- `offset 0` keeps this a loop over the transactions, in their order.
        select t.place, o.* from unnest(transactions) with ordinality t (transaction, place),
            lateral (select s.row, s.id, s.size from "changes".sized_outbox() s
                     where s.transaction = t.transaction offset 0) o
        limit most_rows) r;
end $$;

-- The next rows by transaction and id, each with a hash of its record. `through` is the last
-- transaction to read, or null for the highest there is; that comes back as `last_transaction`.
create or replace function "changes".outbox_records(
    lease_token bigint, after_transaction xid8, after_id bigint, through xid8, most_rows integer,
    out last_transaction xid8, out transactions xid8[], out starts timestamptz[], out records integer[],
    out rows tid[], out ids bigint[], out sizes bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    perform "changes".check_outbox_reader(lease_token);
    last_transaction := coalesce(
        through, (select transaction from "changes".outbox order by transaction desc limit 1), after_transaction);
    select coalesce(array_agg(o.transaction), '{}'), coalesce(array_agg(o.created_at), '{}'),
           coalesce(array_agg(hashtext(o.key) # hashtext(o.resource)), '{}'), coalesce(array_agg(o.row), '{}'),
           coalesce(array_agg(o.id), '{}'), coalesce(array_agg(o.size), '{}')
    into transactions, starts, records, rows, ids, sizes
    from (select * from "changes".sized_outbox() s
          where (s.transaction, s.id) > (after_transaction, after_id) and s.transaction <= last_transaction
          order by s.transaction, s.id limit most_rows) o;
end $$;

-- Moves a batch from the outbox to the log and to history: all of it, or nothing.
-- A statement's arguments can hold 1 GB together, so the images of a large change come only once, in
-- its segment. `before_at` and `after_at` then say where: at which byte from 1, and for how many.
create or replace function "changes".append(
    lease_token bigint, seen_incarnation bigint, seen_epoch bigint, rows tid[], id_sum bigint,
    firsts bigint[], lasts bigint[], lowest_writes bigint[], highest_writes bigint[], segments text[],
    sequences bigint[] = null, transactions bigint[] = null, starts timestamptz[] = null,
    writes timestamptz[] = null, resources text[] = null, operations text[] = null, keys text[] = null,
    befores text[] = null, afters text[] = null, changes text[] = null, actor_ids text[] = null,
    roles text[] = null, database_roles text[] = null, tenants text[] = null, former_tenants text[] = null,
    write_ids bigint[] = null, before_at integer[] = null, after_at integer[] = null
) returns void
language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    whole boolean;
    line bytea;
begin
    -- In a transaction, a process frozen before its COMMIT would block a takeover.
    perform "jobs".hold(lease_token), "changes".hold_epoch(seen_incarnation, seen_epoch),
        set_config('idle_in_transaction_session_timeout', '5s', true);
    -- Events go out as soon as this returns, and their ids must survive a crash.
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'local', true);
    end if;
    with gone as (delete from "changes".outbox where ctid = any (rows) returning id)
    select count(*) = cardinality(rows) and sum(id & 4294967295) = id_sum into whole from gone;
    perform "changes".lock_numbering();
    if whole is not true
        or firsts[1] <> coalesce((select max(last) from "changes".log), 0) + 1 then
        raise 'the outbox or the log changed under the dispatcher' using constraint = 'protobase_stale';
    end if;
    -- In the select list the arrays are walked in step, without being stored in a temporary file first.
    insert into "changes".log (first, last, writes, entries)
    select s.first, s.last, case when s.lowest is not null then int8range(s.lowest, s.highest, '[]') end, s.entries
    from (select unnest(firsts) as first, unnest(lasts) as last, unnest(lowest_writes) as lowest,
                 unnest(highest_writes) as highest, unnest(segments) as entries) s;
    if coalesce(before_at, after_at) is not null then
        line := convert_to(segments[1], 'UTF8');
        befores := array[convert_from(substr(line, before_at[1], before_at[2]), 'UTF8')];
        afters := array[convert_from(substr(line, after_at[1], after_at[2]), 'UTF8')];
        line := null;
    end if;
    if sequences is not null then
        insert into "changes".history (sequence, transaction, started_at, written_at, resource, operation, key,
                                       before, after, changed, actor_id, actor_roles, database_role, tenant,
                                       former_tenant, write_id, key_hash)
        select unnest(sequences), unnest(transactions), unnest(starts), unnest(writes), unnest(resources),
               unnest(operations), unnest(keys), unnest(befores), unnest(afters), unnest(changes),
               unnest(actor_ids), unnest(roles), unnest(database_roles), unnest(tenants), unnest(former_tenants),
               unnest(write_ids), unnest("changes".key_hashes(resources, keys));
    end if;
end $$;

-- The kind and the group under which the queue schedules a subscription's retries.
create or replace function "jobs".delivery_kind(subscription text) returns text
language sql immutable as $$ select 'deliver:' || subscription $$;

create or replace function "jobs".delivery_group(subscription text, record bigint) returns text
language sql immutable as $$ select 'deliver:' || subscription || ':' || lpad(to_hex(record), 16, '0') $$;

-- Moves a subscription's cursor, and stores as jobs the deliveries before it that are not done.
-- Without `to_cursor` it only stores them, and takes no lock: a later call in the same transaction
-- must then store the last of them and move the cursor, which fences them all.
create or replace function "changes".acknowledge(
    subscription text, lease_token bigint, seen_incarnation bigint, seen_epoch bigint, from_cursor bigint,
    to_cursor bigint, crash_count integer, deferred json, payloads text[], most_attempts integer, due timestamptz
) returns bigint[]
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
#variable_conflict use_variable
declare
    ids bigint[] := '{}';
begin
    if to_cursor is not null then
        -- Inside a handler's transaction, a process frozen before its COMMIT would block a takeover.
        perform "jobs".hold(lease_token), "changes".check_incarnation(seen_incarnation),
            set_config('idle_in_transaction_session_timeout', '5s', true);
        if cardinality(payloads) > 0 then
            perform "changes".hold_epoch(seen_incarnation, seen_epoch);
        end if;
    end if;
    if cardinality(payloads) > 0 then
        with stored as (
            insert into "jobs".jobs (subscription, record, kind, "group", payload, state, lease,
                                     attempts, max_attempts, suspect, last_error, run_at)
            select subscription, d.record, "jobs".delivery_kind(subscription), "jobs".delivery_group(subscription, d.record),
                   j.payload, d.state::"jobs".state, case when d.state in ('running', 'blocked') then lease_token end,
                   d.attempts, most_attempts, d.suspect, d.error, due + make_interval(secs => d.delay)
            -- In the select list the two are walked in step, and no payload goes to a temporary file.
            from (select unnest(payloads) as payload, json_array_elements(deferred) as details) j,
                json_to_record(j.details) d (
                    record bigint, state text, attempts integer, suspect boolean, error text, delay float8)
            returning id)
        select array_agg(id order by id) into ids from stored;
    end if;
    if to_cursor is null then
        return ids;
    end if;
    update "changes".subscriptions set cursor = to_cursor, crashes = crash_count
    where name = subscription and cursor = from_cursor;
    if not found then
        raise 'the cursor was moved' using constraint = 'protobase_stale';
    end if;
    return ids;
end $$;

-- Stores a subscription's last failure. Its text may quote a change, so it is withheld if anything
-- was erased or scrubbed since that change was read.
create or replace function "changes".note_failure(
    subscription text, lease_token bigint, seen_epoch bigint, error text, pause boolean
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform "jobs".hold(lease_token);
    perform from "changes".protobase_changes where epoch = seen_epoch for share;
    update "changes".subscriptions
    set last_error = case when found then error else '[erased]' end, last_error_at = statement_timestamp(),
        paused = paused or pause, revision = revision + pause::integer
    where name = subscription;
end $$;

-- Stores a subscription at the end of the log, or moves one from its earlier name with all it has.
-- Returns the names that it goes by, the current one first: a build from before a rename serves the
-- renamed subscription, unless it has that one too, among `siblings`.
create or replace function "changes".subscribe(
    subscription text, patterns text, earlier text, siblings text[], only_tenant text, taken text[]
) returns text[]
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
begin
    if not exists (select from "changes".subscriptions where name = subscription) then
        delete from "jobs".leases where purpose = 'subscription' and name = earlier;
        update "changes".subscriptions
        set name = subscription, former_names = former_names || earlier, revision = revision + 1
        where name = earlier;
        if found then
            update "changes".backfills set audience = subscription where audience = earlier;
            update "jobs".jobs j
            set subscription = subscription, kind = "jobs".delivery_kind(subscription),
                "group" = "jobs".delivery_group(subscription, j.record)
            where j.subscription = earlier;
        end if;
        subscription := coalesce((
            select name from "changes".subscriptions
            where name = subscription or (subscription = any (former_names) and name <> all (siblings))
            order by name = subscription desc limit 1), subscription);
    end if;
    insert into "changes".subscriptions as s (name, pattern, tenant, resources, cursor)
    select subscription, patterns, only_tenant, taken, coalesce(max(last), 0) from "changes".log
    on conflict (name) do update set pattern = excluded.pattern, tenant = excluded.tenant, resources = excluded.resources
        where (s.pattern, s.tenant, s.resources) is distinct from (excluded.pattern, excluded.tenant, excluded.resources);
    return (select name || former_names from "changes".subscriptions where name = subscription);
end $$;

-- Keys are stored as text, but PostgreSQL can hold two spellings equal: citext, a collation that
-- ignores case, 1.0 and 1.00. Only the key's own types can tell.

-- An expression that reads the stored key `k` as a row of those types. Null if the resource's equal
-- keys are always spelt alike. Its comments name all else that the row's hash depends on. An enum
-- is read as text, since it hashes by its labels' oids, which a restore changes.
create or replace function "changes".key_reader(resource text) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select format('row(%s) /* %s */', string_agg(
            format('(select v::%s%s from json_to_record(json_build_object(''v'', k::json -> %s)) j (v %s)) /* %s */',
                t.name, ' collate ' || co.oid::regcollation, c.place - 1,
                case when (c.item -> 'as_text')::boolean then text_form else t.name end,
                concat(pg_collation_actual_version(co.oid), (select oid from pg_type
                    where typtype in ('c', 'r', 'm') and typnamespace::regnamespace::text <> 'pg_catalog'
                        and typname = c.item #>> '{declared,name}' limit 1))),
            ', ' order by c.place),
        (select hashtext(datctype::text) from pg_database where datname = current_database()))
    from "changes".resources r
    cross join jsonb_array_elements(r.capture -> 'key') with ordinality c (item, place)
    cross join concat('text', case when (c.item -> 'array')::boolean then '[]' end) text_form
    cross join concat(case c.item ->> 'base' when 'enum' then text_form
        else format('%I.%I', c.item #>> '{declared,schema}', c.item #>> '{declared,name}') end) t (name)
    left join pg_namespace n on n.nspname = r.capture ->> 'schema'
    left join pg_class rel on rel.relnamespace = n.oid and rel.relname = r.capture ->> 'table'
    left join pg_attribute a on a.attrelid = rel.oid and a.attname = c.item ->> 'name'
    left join pg_collation co on co.oid = a.attcollation and not co.collisdeterministic
    where r.name = resource
    having bool_or(co.oid is not null or not c.item ? 'modifiers' and coalesce(c.item ->> 'base', '') not in (
        'int2', 'int4', 'int8', 'oid', 'bool', 'uuid', 'bytea', 'text', 'varchar', 'enum', 'money', 'bit', 'varbit',
        'date', 'time', 'timestamp', 'timestamptz', 'inet', 'cidr', 'macaddr', 'macaddr8'))
$$;

-- The value of an expression for each key `k`, with `given` as $2. It is null for a key that the
-- types refuse, such as one from before they changed.
create or replace function "changes".for_each_key(expression text, keys text[], given text) returns bigint[]
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    results bigint[];
    half integer := cardinality(keys) / 2;
begin
    execute format('select array(select %s from unnest($1) k)', expression) into results using keys, given;
    return results;
exception
    when data_exception or integrity_constraint_violation then
        return case half when 0 then '{null}' else "changes".for_each_key(expression, keys[:half], given)
            || "changes".for_each_key(expression, keys[half + 1:], given) end;
    when undefined_object or undefined_function or invalid_schema_name then
        return array_fill(null::bigint, array[cardinality(keys)]);
end $$;

-- The hash of each key, where its resource needs one. Null if none does. A worker's role may have
-- no right to the schemas of the types.
create or replace function "changes".key_hashes(resources text[], keys text[]) returns bigint[]
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    hashed text[] := array(select name from "changes".resources where hashed_key is not null);
begin
    if hashed = '{}' or not hashed && resources then
        return null;
    end if;
    return array(
        select hash from (
            select array_agg(place order by place) as places, case when resource = any (hashed) then "changes".for_each_key(
                format('hash_record_extended(%s, 0)', coalesce("changes".key_reader(resource), 'null')),
                array_agg(key order by place), null) end as hashes
            from unnest(resources, keys) with ordinality given (resource, key, place)
            group by resource) each_resource,
            unnest(places, hashes) computed (place, hash)
        order by place);
end $$;

-- Those of the candidates that are the same record as `key`.
create or replace function "changes".equal_keys(resource text, key text, candidates text[]) returns text[]
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select array(
        select distinct candidate
        from "changes".key_reader(resource) reader, unnest(candidates, case when reader is not null then "changes".for_each_key(
            format('record_eq(%1$s, (select %1$s from (select $2) given (k)))::integer::bigint', reader), candidates, key) end)
            compared (candidate, is_equal)
        where candidate = key or is_equal = 1)
$$;

-- The spellings that history may have a record under, the given one included.
create or replace function "changes".spellings(resource text, key text) returns text[]
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    reader text := "changes".key_reader(resource);
    hash bigint;
begin
    if reader is null then
        return array[key];
    end if;
    if exists (select from "changes".resources r where r.name = resource and r.hashed_key = to_jsonb(reader)) then
        hash := ("changes".key_hashes(array[resource], array[key]))[1];
    end if;
    return "changes".equal_keys(resource, key, key || case
        when hash is null then array(select distinct h.key from "changes".history h where h.resource = resource)
        else array(select distinct h.key from "changes".history h where h.key_hash = hash and h.resource || '' = resource) end);
end $$;

-- Brings the hashes in history up to date with the keys' types. Until then, `spellings` reads all of
-- a resource's history.
create or replace function "changes".hash_keys() returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    stale record;
    chunk record;
begin
    for stale in
        select name, reader from "changes".resources, "changes".key_reader(name) reader
        where hashed_key is distinct from to_jsonb(reader)
    loop
        perform "changes".fence();
        update "changes".resources set hashed_key = to_jsonb(stale.reader) where name = stale.name;
        continue when stale.reader is null;
        for chunk in
            select array_agg(address) as addresses, array_agg(resource) as resources, array_agg(key) as keys
            from (select ctid as address, resource, key, row_number() over () / 10000 as part
                  from "changes".history where resource = stale.name) h
            group by part
        loop
            update "changes".history h set key_hash = computed.hash
            from unnest(chunk.addresses, "changes".key_hashes(chunk.resources, chunk.keys)) computed (address, hash)
            where h.ctid = computed.address and h.ctid = any (chunk.addresses);
        end loop;
    end loop;
end $$;

-- A table's column names by number, with null for a dropped one. Unlike a query of pg_attribute,
-- this is current in a transaction whose snapshot is older than the last ALTER TABLE.
create or replace function "changes".column_names(relation oid) returns text[]
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
declare
    names text[] := '{}';
    name text;
begin
    loop
        name := (pg_identify_object_as_address('pg_class'::regclass, relation, cardinality(names) + 1)).object_names[3];
        exit when name is null;
        names := names || case when not starts_with(name, '........pg.dropped.') then name end;
    end loop;
    return names;
end $$;

-- A table's columns, each with the expression for its image value in a row `r`.
create or replace function "changes".readable_columns(relation oid)
returns table (attnum integer, name text, declared jsonb, type oid, value text)
language sql stable set search_path = pg_catalog, pg_temp set jit = off as $$
    select c.attnum::integer, n.name, c.declared::jsonb,
        (select atttypid from pg_attribute a where a.attrelid = relation and a.attnum = c.attnum),
        format('coalesce(to_json(r.%I%s)::text, ''null'')',
            n.name, case when not c.as_text then '' when c."array" then '::text[]' else '::text' end)
    from (
select a.attnum, a.attname::text as name,
    json_build_object('schema', dn.nspname, 'name', d.typname) as declared,
    case when b.typtype = 'e' then 'enum' when bn.nspname = 'pg_catalog' then b.typname::text end as base,
    bn.nspname::text as base_schema,
    peeled.is_array as "array", d.typtype = 'd' as domain,
    array(select enumlabel::text from pg_catalog.pg_enum where enumtypid = b.oid order by enumsortorder) as labels,
    -- JSON could break the JSON around it, and a foreign type's own cast to JSON could fail.
    b.typtype <> 'e' and (bn.nspname <> 'pg_catalog' or b.typname in ('json', 'jsonb')) as as_text
from pg_catalog.pg_attribute a
join pg_catalog.pg_type d on d.oid = a.atttypid
join pg_catalog.pg_namespace dn on dn.oid = d.typnamespace
cross join lateral (
    with recursive layers (type, is_array, depth) as (
        select a.atttypid, false, 0
        union all
        select case when t.typtype = 'd' then t.typbasetype else t.typelem end,
            l.is_array or t.typtype <> 'd', l.depth + 1
        from layers l
        cross join lateral (select * from pg_catalog.pg_type where oid = l.type offset 0) t
        where t.typtype = 'd' or t.typsubscript = 'pg_catalog.array_subscript_handler'::regproc
    )
    select * from layers order by depth desc limit 1
) peeled
join pg_catalog.pg_type b on b.oid = peeled.type
join pg_catalog.pg_namespace bn on bn.oid = b.typnamespace
where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
    ) c
    join unnest("changes".column_names(relation)) with ordinality n (name, attnum) using (attnum)
    where n.name is not null
$$;

-- The table's `relation` and its column `names`, as a migration last found them for a capture with
-- these sensitive columns.
create or replace function "changes".noted_columns(capture jsonb) returns jsonb
language sql stable set search_path = pg_catalog, pg_temp as $$
    select r.noted_columns -> jsonb_path_query_array($1, '$.sensitive[*].name')::text
    from "changes".resources r where r.name = $1 ->> 'resource'
$$;

-- The visible columns of a capture whose name now means what was a sensitive column.
create or replace function "changes".misnamed_columns(relation oid, capture jsonb) returns text[]
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    noted jsonb := "changes".noted_columns(capture);
    earlier text[] := array(select jsonb_array_elements_text(noted -> 'names'));
    names text[] := "changes".column_names(relation);
    -- Columns that are no fields and are gone. They may have been dropped before a dump was made.
    missing text[] := '{}';
    kept text[];
begin
    -- Restoring a dump keeps the columns' order, but closes the gaps that dropped ones left.
    if noted ->> 'relation' <> relation::text or not array_positions(earlier, null) <@ array_positions(names, null) then
        earlier := array_remove(earlier, null);
        missing := array(select name from unnest(earlier) name where array_position(names, name) is null
            and not (capture -> 'visible') || (capture -> 'sensitive') @> jsonb_build_array(jsonb_build_object('name', name)));
        -- A dump of the data alone can also bring the note to a table that has more gaps.
        kept := array(select name from unnest(earlier) name where name <> all (missing));
        if (array_remove(names, null))[:cardinality(kept)] = kept then
            return '{}';
        end if;
    end if;
    return array(
        -- A column that kept its name has a number from `lowest` to `highest`.
        with places as (
            select part, item ->> 'name' as name, array_position(names, item ->> 'name') as number, highest,
                highest - (select count(*) from unnest(earlier[:highest]) name where name = any (missing)) as lowest
            from unnest(array['visible', 'sensitive']) part, jsonb_array_elements(capture -> part) item,
                array_position(earlier, item ->> 'name') highest
        )
        select distinct v.name
        from places v
        join places s on v.part = 'visible' and s.part = 'sensitive'
        cross join lateral (select (v.number < s.number) <> (v.highest < s.highest) as traded) o
        where (traded and s.number between v.lowest and v.highest)
            or (v.number between s.lowest and s.highest and v.number <> v.lowest
                and (s.number between s.lowest and s.highest and not traded) is not true)
        order by 1);
end $$;

-- True, or an error. It claims to be immutable so that it runs when a statement is planned, and
-- costs a write nothing.
create or replace function "changes".check_secrecy(relation regclass, resource text) returns boolean
language plpgsql immutable set search_path = pg_catalog, pg_temp as $$
declare
    misnamed text[] := (select "changes".misnamed_columns(check_secrecy.relation, r.capture)
        from "changes".resources r where r.name = resource);
begin
    if misnamed <> '{}' then
        raise undefined_column using message = format(
            '%I of %s was a sensitive column: give it its name back, or mark its field sensitive and migrate',
            misnamed[1], relation);
    end if;
    return true;
end $$;

-- The label among `known` that an enum's label was renamed from, or else the label itself. Labels
-- cannot be dropped or reordered, so the new ones stand for the lost ones unless some were added.
create or replace function "changes".former_label(label text, type oid, known text[]) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select coalesce(case when cardinality(lost) = cardinality(new) then lost[array_position(new, label)] end, label)
    from (select array(select enumlabel::text from pg_enum where enumtypid = type order by enumsortorder)) e (labels),
        lateral (select array(select l from unnest(known) l where l <> all (labels)),
            array(select l from unnest(labels) l where l <> all (known))) d (lost, new)
$$;

-- A key's value in the form that it had before its column was retyped, so that the record keeps its
-- key until a migration. It casts nothing, since that could fail the write.
create or replace function "changes".as_filed(value text, type oid, filed jsonb) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select coalesce(case
        when (filed -> 'array')::boolean then null
        when filed ->> 'base' in ('int2', 'int4', 'int8')
            then substring(value::json #>> '{}' from '^(-?(?:0|[1-9][0-9]*))(?:[.]0+)?$')
        when filed ->> 'base' in ('text', 'varchar') then to_json(value::json #>> '{}')::text
        when filed ->> 'base' = 'enum' then to_json("changes".former_label(
            value::json #>> '{}', type, array(select jsonb_array_elements_text(filed -> 'labels'))))::text
    end, value)
$$;

-- The expressions for the key, image and digests of a row `r` of a table as it is now. Only listed
-- columns are read, and those that are gone are left out. $2 is the salt.
create or replace function "changes".reading(
    relation oid, listing jsonb, out key text, out image text, out digests text, out shape text)
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
#variable_conflict use_column
declare
    -- The captured table, of which `relation` may be a partition.
    root oid := coalesce((
        select t.tgrelid from pg_partition_ancestors(relation) a
        join pg_trigger t on t.tgrelid = a.relid and t.tgparentid = 0 and t.tgtype & 32 = 0
        where t.tgfoid = to_regprocedure(format('"changes".%I()', listing ->> 'function')) limit 1), relation);
    noted text[] := array(select jsonb_array_elements_text("changes".noted_columns(listing) -> 'names'));
    hidden text[] := "changes".misnamed_columns(root, listing);
begin
    with present as (
        select * from "changes".readable_columns(root) c where c.name <> all (hidden)
    ), listed as (
        select part, l.place, l.item ->> 'name' as name, l.item -> 'declared' as declared, l.item
        from unnest(array['key', 'visible', 'sensitive']) part,
            jsonb_array_elements(listing -> part) with ordinality l (item, place)
    ), primary_key as (
        -- Without the columns that are sensitive, or may be so under a new name.
        select k.place, p.name, p.attnum, p.value
        from pg_index i
        cross join unnest(i.indkey[0:i.indnkeyatts - 1]) with ordinality k (attnum, place)
        left join present p on p.attnum = k.attnum and not exists (
            select from listed s where s.part = 'sensitive' and (s.name = p.name
                or array_position(noted, p.name) is null and s.name not in (select name from present)
                    and p.attnum <= array_position(noted, s.name)
                    and not exists (select from listed where part = 'key' and name = noted[p.attnum])))
        where i.indrelid = root and i.indisprimary
    ), keys as (
        -- A key column that was renamed is still found in its place in the primary key.
        select l.name, l.place, coalesce(p.value, q.value) as value,
            case when p.declared = l.declared and l.item ->> 'base' is distinct from 'enum' then p.value
                when coalesce(p.value, q.value) is not null then format('"changes".as_filed(%s, %s, %L)',
                    coalesce(p.value, q.value), coalesce(p.type, 0), l.item) end as filed
        from listed l
        left join present p using (name)
        left join primary_key q on q.place = l.place and q.name not in (select name from listed)
            and array_position(noted, q.name) is null and (q.attnum > array_position(noted, l.name)) is not true
            and (select count(*) from primary_key) = jsonb_array_length(listing -> 'key')
        where l.part = 'key'
    ), whole_key as (
        select coalesce(
            (select format('''['' || %s || '']''', string_agg(filed, ' || '','' || ' order by place))
            from keys having every(filed is not null)),
            -- The key was dropped. The next migration files these changes by the columns that they name.
            (select format('''[{'' || %s || ''}]''', string_agg(
                quote_literal(to_json(name)::text || ':') || ' || ' || value, ' || '','' || ' order by place))
            from primary_key having every(value is not null)),
            -- Without a key each row stands alone: that is better than folding all rows into one.
            '''['' || to_json(gen_random_uuid())::text || '']''') as sql
    )
    select w.sql,
        (select format('''{'' || array_to_string(array[%s]::text[], '','') || ''}''', string_agg(
            quote_literal(to_json(l.name)::text || ':') || ' || ' || coalesce(p.value, k.value),
            ', ' order by l.place))
        from listed l left join present p using (name) left join keys k using (name)
        where l.part = 'visible'),
        (select coalesce('''{'' || array_to_string(array[' || string_agg(format(
            '%L || encode(sha256(convert_to(concat($2, %s, %L, ''='' || r.%I::text), ''SQL_ASCII'')), ''base64'') || ''"''',
            to_json(l.name)::text || ':"', w.sql, l.name, l.name), ', ' order by l.place) || '], '','') || ''}''', 'null')
        from listed l join present p using (name)
        where l.part = 'sensitive'),
        (select (listing ->> 'shape') || coalesce(string_agg(concat(l.name, p.declared), '' order by l.part, l.place), '')
        from listed l left join present p using (name)
        where p.declared is distinct from l.declared)
    into key, image, digests, shape
    from whole_key w;
end $$;

-- The statements that capture a write which a trigger function has no generated SQL for. An update
-- becomes a DELETE and an INSERT, which fold to the same change. Their parameters are the trigger
-- function's chain, salt, mode, OLD and NEW.
create or replace function "changes".statements(relation oid, op text, level text, listing jsonb)
returns setof text
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
declare
    reading record := "changes".reading(relation, listing);
    prefix text := (parse_ident('"changes"'))[1];
    handler oid := to_regprocedure(format('"changes".%I()', listing ->> 'function'));
    old_rows text[] := '{}';
    new_rows text[] := '{}';
    leaf regclass;
begin
    if op in ('UPDATE', 'DELETE') then
        old_rows := array[case level when 'ROW' then '(select ($4).*)' else 'old_rows' end];
    end if;
    if op in ('UPDATE', 'INSERT') then
        new_rows := array[case level when 'ROW' then '(select ($5).*)' else 'new_rows' end];
    end if;
    if op = 'TRUNCATE' then
        -- A partition is read by the nearest TRUNCATE trigger above it. One that was detached keeps
        -- that trigger, but has lost the others.
        for leaf in
            select tree.relid
            from (select relid from pg_partition_tree(relation) union select relation::regclass) tree
            join pg_class c on c.oid = tree.relid and c.relkind = 'r'
            where exists (select from pg_trigger where tgrelid = c.oid and tgfoid = handler and tgtype & 32 = 0)
                and (c.oid = relation or relation = (
                    select a.relid from pg_partition_ancestors(c.oid) with ordinality a (relid, distance)
                    join pg_trigger t on t.tgrelid = a.relid and t.tgfoid = handler and t.tgtype & 32 <> 0
                    order by a.distance limit 1))
        loop
            if current_setting('transaction_isolation') in ('repeatable read', 'serializable')
                or row_security_active(leaf)
            then
                raise object_not_in_prerequisite_state using
                    message = format('TRUNCATE of %s cannot be captured: %s hides rows from it', leaf,
                        case when row_security_active(leaf) then 'forced row security' else 'this isolation level' end),
                    hint = format('Use DELETE, or first run: set local %s.capture = ''off''', prefix);
            end if;
            old_rows := old_rows || format('only %s', leaf);
        end loop;
    end if;
    return query
        select format(
            'insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op, key, %1$s, %1$s_digests) '
            'select hashtextextended(left($1, 8) || %2$L, 0), $3 is not distinct from ''quiet'', '
            'nullif(current_setting(%3$L, true), ''''), coalesce(nullif(current_setting(''role''), ''none''), session_user), '
            '%4$L, %5$L, %6$s, %7$s, %8$s from %9$s r',
            s.side, reading.shape, prefix || '.actor', listing ->> 'resource', s.written_as,
            reading.key, reading.image, reading.digests, s.source)
        from (
            select 'old', 'DELETE', unnest(old_rows) union all select 'new', 'INSERT', unnest(new_rows)
        ) s (side, written_as, source);
end $$;

-- Fences off the workers and waits until nobody is writing these tables. A queued lock holds up
-- every later writer, so each try is short, and shorter than it takes a deadlock to abort anyone.
create or replace function "changes".pause_writers(variadic tables text[]) returns void
language plpgsql set search_path = pg_catalog, pg_temp set lock_timeout = '400ms' as $$
declare
    deadline timestamptz := clock_timestamp() + coalesce(nullif(
        current_setting((parse_ident('"changes"'))[1] || '.lock_timeout', true), ''), '15s')::interval;
    busy text;
begin
    loop
        begin
            busy := '"changes".protobase_changes';
            perform "changes".fence();
            foreach busy in array tables loop
                continue when to_regclass(busy) is null;
                execute format('lock table %s in exclusive mode', to_regclass(busy));
            end loop;
            return;
        exception when lock_not_available or deadlock_detected then
            if clock_timestamp() >= deadline then
                raise lock_not_available using message = format(
                    'lock timeout: a long transaction is using %s. Nothing was changed; run the migration again', busy);
            end if;
        end;
        perform pg_sleep(0.2);
    end loop;
end $$;

-- Drops the triggers that call a function, except those of these names on this table and below it.
create or replace function "changes".drop_triggers(handler text, relation regclass, kept text[]) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    stale record;
begin
    for stale in
        select tgname, tgrelid::regclass as place from pg_trigger
        where tgfoid = to_regprocedure(format('"changes".%I()', handler)) and tgparentid = 0 and not (
            tgname = any (kept) and (tgrelid = relation
                or tgtype & 32 <> 0 and relation in (select pg_partition_ancestors(tgrelid))))
    loop
        execute format('drop trigger %I on %s', stale.tgname, stale.place);
    end loop;
end $$;

-- Gives every partition of a captured table its TRUNCATE trigger. Call it after adding partitions.
create or replace function "changes".cover_partitions() returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    bare record;
begin
    for bare in
        select distinct t.tgname, t.tgfoid::regprocedure as handler, t.tgenabled, tree.relid
        from pg_trigger t
        join pg_proc p on p.oid = t.tgfoid and p.pronamespace = '"changes"'::regnamespace
        cross join pg_partition_tree(t.tgrelid) tree
        where t.tgtype & 32 <> 0 and t.tgenabled in ('O', 'A')
            and exists (select from pg_trigger r
                where r.tgrelid = t.tgrelid and r.tgfoid = t.tgfoid and r.tgtype & 32 = 0 and r.tgparentid = 0)
            and not exists (select from pg_trigger own
                where own.tgrelid = tree.relid and own.tgfoid = t.tgfoid and own.tgtype = t.tgtype
                    and own.tgname = t.tgname and own.tgenabled = t.tgenabled and own.tgqual is null)
    loop
        execute format('create or replace trigger %I before truncate on %s execute function %s',
            bare.tgname, bare.relid, bare.handler);
        if bare.tgenabled = 'A' then
            execute format('alter table %s enable always trigger %I', bare.relid, bare.tgname);
        end if;
    end loop;
end $$;

-- Sums up the generated functions of these names, or without names the shared functions.
create or replace function "changes".seal(names text[]) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select string_agg(f.seal, '' order by f.seal collate "C") from (
select p.oid, p.proname::text as name,
    p.proname ~ '^(capture|snapshot)_' and p.pronamespace = to_regnamespace('"changes"') as generated,
    left(encode(sha256(convert_to(
        concat(p.proname, p.prosecdef, p.provolatile, p.proconfig, p.prosrc), 'SQL_ASCII')), 'hex'), 16) as seal
from pg_catalog.pg_proc p
where p.pronamespace in (to_regnamespace('"changes"'), to_regnamespace('"jobs"')) and p.prokind in ('f', 'p')
    ) f
    where case when names is null then not f.generated else f.generated and f.name = any (names) end
$$;

-- Reading keys out of stored changes. A "part" describes a key's column: it is the column as a
-- capture lists it, with `names` for all that the column was called and `renamed` for its labels.

create or replace function "changes".key_parts(descriptor jsonb, columns jsonb) returns jsonb
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select jsonb_agg(c || jsonb_build_object(
        'names', jsonb_build_array(c -> 'name') || coalesce(field -> 'was', '[]'),
        'default', field -> 'default',
        -- The code may only guess at the case of a label.
        'renamed', (
            select coalesce(jsonb_object_agg(earlier, (
                select label from jsonb_array_elements_text(c -> 'labels') label
                where lower(translate(label, '_- ', '')) = lower(translate(later, '_- ', ''))
                order by label = later desc limit 1)), '{}')
            from jsonb_each_text(field -> 'earlier_labels') l (earlier, later)
            where not c -> 'labels' ? earlier)) order by place)
    from jsonb_array_elements(columns) with ordinality k (c, place)
    left join jsonb_array_elements(descriptor -> 'fields') f (field) on field -> 'column' = c -> 'name'
$$;

-- Whether two parts are one column, whatever its type.
create or replace function "changes".is_same_column(one jsonb, other jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select one -> 'names' ? (other ->> 'name') or other -> 'names' ? (one ->> 'name')
$$;

-- Whether each value of a part is still written the same way.
create or replace function "changes".is_same_form(earlier jsonb, later jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select count(distinct jsonb_build_array(part -> 'array', part -> 'modifiers', case
            when part ->> 'base' in ('int2', 'int4', 'int8') then 'int8'
            when part ->> 'base' = 'varchar' then 'text'
            else coalesce(part ->> 'base', part ->> 'declared') end)) = 1
        and coalesce((later -> 'labels') @> (earlier -> 'labels'), (earlier -> 'renamed') @> (later -> 'renamed'))
    from unnest(array[earlier, later]) part
$$;

create or replace function "changes".is_same_key(earlier jsonb, later jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select every(coalesce("changes".is_same_column(a, b) and "changes".is_same_form(a, b), false))
    from rows from (jsonb_array_elements(earlier), jsonb_array_elements(later)) p (a, b)
$$;

-- An image value as the part's type writes it. Null if the type has no such value.
create or replace function "changes".key_value(value json, part jsonb) returns text
language plpgsql stable as $$
declare
    plain text := value #>> '{}';
    base text := part ->> 'base';
begin
    if plain is null then
        return null;
    elsif (part -> 'array')::boolean then
        return case when json_typeof(value) = 'array' then value::text end;
    elsif base in ('enum', 'text', 'varchar') or (part -> 'as_text')::boolean then
        return to_json(coalesce(part -> 'renamed' ->> plain, plain));
    elsif base in ('int2', 'int4', 'int8') and plain ~ '^(0|-?[1-9][0-9]*)$' then
        return plain;
    end if;
    begin
        if base = 'uuid' then
            return to_json(plain::uuid);
        end if;
        execute format('select to_json($1::%s%I%s)::text', case when base like 'int_' then 'numeric::' end, base,
            translate(part ->> 'modifiers', '[]', '()')) into plain using plain;
        return plain;
    exception when data_exception or feature_not_supported then
        return null;
    end;
end $$;

-- The key that an image has, or else the object `named`, or else with `by_default` the fields'
-- defaults. Null if a part is missing.
create or replace function "changes".key_in(image json, named json, parts jsonb, by_default boolean) returns text
language plpgsql stable as $$
declare
    key text;
    value text;
    part jsonb;
begin
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        part := parts -> place;
        value := null;
        for name in 0 .. jsonb_array_length(part -> 'names') - 1 loop
            value := "changes".key_value(coalesce(
                image -> (part -> 'names' ->> name), named -> (part -> 'names' ->> name)), part);
            exit when value is not null;
        end loop;
        if value is null and by_default then
            value := "changes".key_value((part ->> 'default')::json, part);
        end if;
        if value is null then
            return null;
        end if;
        key := concat_ws(',', key, value);
    end loop;
    return '[' || key || ']';
end $$;

-- A stored key as an object by column. Some are stored so already, as `[{"id":7}]`.
create or replace function "changes".named_key(key text, parts jsonb) returns json
language plpgsql immutable as $$
declare
    members text;
begin
    if starts_with(key, '[{') then
        return key::json -> 0;
    end if;
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        members := concat_ws(',', members,
            (parts -> place -> 'name')::text || ':' || coalesce((key::json -> place)::text, 'null'));
    end loop;
    return '{' || members || '}';
exception when invalid_text_representation then
    -- A key column that was allowed to be null can leave a gap in the array.
    return json_build_object('key', key);
end $$;

-- Equal for images that agree in these columns, given as an object of their defaults.
create or replace function "changes".likeness(image json, columns jsonb) returns bigint
language sql immutable strict as $$
    select hashtextextended(coalesce(string_agg(coalesce(m.value::text, c.value, 'null'), ',' order by key), ''), 0)
    from jsonb_each_text(columns) c left join json_each(image) m using (key)
$$;

-- A JSON object in which a member that has the value `old`, or is absent if that is null, has the
-- value `new`. The others keep their bytes.
create or replace function "changes".with_member(object text, name text, old text, new text) returns text
language plpgsql immutable as $$
declare
    label text := to_json(name)::text || ':';
    place integer := strpos(',' || substr(object, 2), ',' || label || old);
begin
    -- Editing the text takes a tenth of the time, and fits all that is written without spaces.
    if old is not distinct from new then
        return object;
    elsif place > 0 then
        return overlay(object placing new from place + 1 + length(label) for length(old));
    elsif old is null then
        return left(object, -1) || case object when '{}' then '' else ',' end || label || new || '}';
    end if;
    return (
        select '{' || string_agg(to_json(key)::text || ':' || case key when name then new else value::text end, ',' order by m.place) || '}'
        from json_each(object::json) with ordinality m (key, value, place));
end $$;

-- An image that agrees with the key that it is filed under: it gains the parts that it lacks, and a
-- part that was `kept` from the former key takes its new form.
create or replace function "changes".with_key(image text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
declare
    part jsonb;
    name text;
    value text;
begin
    if starts_with(key, '[{') then
        return image;
    end if;
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        part := parts -> place;
        for index in reverse jsonb_array_length(part -> 'names') - 1 .. 0 loop
            name := part -> 'names' ->> index;
            value := (image::json -> name)::text;
            exit when value is not null;
        end loop;
        if value is null or (part -> 'kept')::boolean then
            image := "changes".with_member(image, name, value, (key::json -> place)::text);
        end if;
    end loop;
    return image;
end $$;

-- A log entry, or the change of a delivery job, under another key.
create or replace function "changes".entry_with_key(entry text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
declare
    side text;
    image text;
begin
    foreach side in array array['before', 'after'] loop
        image := entry::json ->> side;
        entry := "changes".with_member(entry, side, image, "changes".with_key(image, key, parts));
    end loop;
    return "changes".with_member(entry, 'key', entry::json ->> 'key', key);
end $$;

-- Finding which row each stored change belongs to, and so its new key.

-- Whether a log segment may have entries of these resources, which is far quicker to tell than to parse it.
create or replace function "changes".mentions(entries text, resources text[]) returns boolean
language sql immutable as $$
    select exists (select from unnest(resources) r where strpos(entries, '"resource":' || to_json(r)::text) > 0)
$$;

-- The changes of these resources in history, the log and deliveries' jobs, once each.
create or replace function "changes".dispatched_changes(resources text[])
returns table (sequence bigint, resource text, key text, creates boolean, before text, after text)
language sql stable as $$
    select h.sequence, h.resource::text, h.key, h.operation = 'create', h.before, h.after
    from "changes".history h where h.resource = any (resources)
    union all (
        select distinct on (1) (entry ->> 'sequence')::bigint, entry ->> 'resource', entry ->> 'key',
            -- One tenant's side of a move looks like a create or a delete, but the row was there throughout.
            entry ->> 'operation' = 'create' and entry -> 'side' is null,
            coalesce(entry ->> 'before', case when entry -> 'side' is not null then entry ->> 'after' end),
            coalesce(entry ->> 'after', case when entry -> 'side' is not null then entry ->> 'before' end)
        from (
            select nullif(string_to_table(l.entries, chr(10)), '')::json from "changes".log l
            where "changes".mentions(l.entries, resources)
            union all
            select j.payload::json -> 'change' from "jobs".jobs j where j.subscription is not null
        ) e (entry)
        where entry ->> 'resource' = any (resources) and not exists (
            select from "changes".history h
            where h.resource = any (resources) and h.sequence = (entry ->> 'sequence')::bigint)
        order by 1, entry -> 'side' is not null)
$$;

-- The former key, the new key and the likeness of each row of the table, or of those written `since`.
create or replace function "changes".live_keys(relation oid, former jsonb, parts jsonb, compared jsonb, since xid8)
returns table (former_key text, key text, likeness bigint)
language plpgsql stable as $$
begin
    if relation is null then
        return;
    end if;
    return query execute format(
        'select "changes".key_in(image, null, $1, false), "changes".key_in(image, null, $2, false), '
        '"changes".likeness(image, $3) from (select (''{'' || %s || ''}'')::json as image from %s r '
        'where $4 is null or age(r.xmin) <= age($4::xid) offset 0) r',
        (select coalesce(string_agg(quote_literal(to_json(c.name)::text || ':') || ' || ' || c.value, ' || '','' || '), '''''')
        from "changes".readable_columns(relation) c
        where compared ? c.name or jsonb_path_query_array(former || parts, '$[*].names[*]') ? c.name),
        relation::regclass)
    using former, parts, compared, since;
end $$;

-- The new key of each stored change that `refiled` does not list yet.
--
-- The changes under one former key, from a create to a delete, are one row's: its "life". A life gets
-- the key that its row has in the table, or else the last one that its images show. Without either it
-- keeps the former key, by name.
--
-- `keys` has each resource's former key. `former` is the last of them, with today's names and types.
-- `compared` has the columns by which a row is recognised when its former key is gone or changed.
create or replace function "changes".new_keys(
    lineage text, relation oid, keys jsonb, former jsonb, parts jsonb, compared jsonb, since xid8)
returns table (in_outbox boolean, id bigint, former_key text, key text, is_open boolean)
language plpgsql stable as $$
#variable_conflict use_column
begin
    return query
    with stored as (
        select false as in_outbox, d.sequence as id, d.sequence::text as writer, d.resource, d.key, d.before, d.after,
            case when d.creates then 1 when d.after is null then -1 else 0 end as balance
        from "changes".dispatched_changes(array(select jsonb_object_keys(keys))) d where since is null
        union all
        select true, o.id, concat(o.transaction, ' ', o.created_at), o.resource, o.key, o.old, o.new,
            case o.op when 'INSERT' then 1 when 'DELETE' then -1 else 0 end
        from "changes".outbox o
        where keys ? o.resource and not exists (
            select from "changes".refiled r where r.origin = lineage and r.in_outbox and r.id = o.id)
    ), options as (
        -- Under a key that has all the former columns, two records cannot become one.
        select (select count(*) from jsonb_array_elements(parts) p where (p -> 'kept')::boolean)
            = jsonb_array_length(former) as extends
    ), changes as materialized (
        select s.in_outbox, s.id, s.writer, s.balance, '[' || named::text || ']' as named,
            -- The outbox is later than all that was dispatched.
            s.id + case when s.in_outbox then 4611686018427387904 else 0 end as place,
            coalesce("changes".key_in(named, null, former, false), named::text) as former_key,
            "changes".key_in(coalesce(s.after, s.before)::json, named, parts, false) as shown,
            case when (select extends from options)
                then "changes".key_in(coalesce(s.after, s.before)::json, named, parts, true) end as assumed,
            "changes".likeness(s.before::json, compared) as like_before,
            "changes".likeness(s.after::json, compared) as like_after
        from (select *, "changes".named_key(key, keys -> resource) as named from stored offset 0) s
        union all
        -- The lives that an earlier call left open go on.
        select false, null, r.key, 0, r.key, 0, s.former_key, r.key, null, null, null
        from (
            select distinct "changes".key_in("changes".named_key(key, keys -> resource), null, former, false)
            from stored where since is not null) s (former_key)
        cross join lateral (
            select distinct key from "changes".refiled
            where is_open and hashtext(former_key) = hashtext(s.former_key) and former_key = s.former_key and origin = lineage) r
    ), live as materialized (
        -- While writers wait, the table is read only for a row whose images do not have the key.
        select * from "changes".live_keys(case when since is null or exists (
            select from changes group by former_key having count(shown) = 0) then relation end,
            former, parts, compared, since)
    ), live_by_former as (
        select former_key, min(key) as key, count(*) as rows from live where former_key is not null group by former_key
    ), shared as (
        -- Former keys that two rows had at once, after their constraint was dropped.
        select former_key from live_by_former where rows > 1
        union
        select former_key from (
            select former_key, balance, place, lag(balance) over (partition by former_key order by place) as previous
            from (
                select former_key, sum(balance) as balance, max(place) as place
                from changes group by former_key, writer having sum(balance) <> 0 or not bool_or(in_outbox)) t) t
        where balance > 1 or ((balance > 0 or place = 0) and previous >= 0)
    ), steps as (
        -- A transaction's writes to one row count as one, since they are not stored in order.
        select *, sum(balance) over step as net, max(place) over step as at
        from (
            select c.*, case when s.former_key is not null then coalesce(c.shown, c.assumed, '') else '' end as sharer
            from changes c left join shared s using (former_key)) c
        window step as (partition by former_key, sharer, writer)
    ), numbered as materialized (
        select *, count(*) filter (where net > 0) over (one range unbounded preceding)
            + count(*) filter (where net < 0) over (one range between unbounded preceding and 1 preceding) as life
        from steps window one as (partition by former_key, sharer order by at)
    ), lives as (
        select former_key, sharer, life, min(at) as first, max(at) as last,
            bool_or(net > 0) as created, bool_or(net < 0) as deleted,
            not bool_or(net < 0) and life = max(life) over (partition by former_key, sharer) as is_open,
            coalesce((array_agg(shown order by place desc) filter (where shown is not null))[1], max(assumed)) as shown,
            (array_agg(named order by place))[1] as named,
            (array_agg(like_before order by place))[1] as like_first,
            (array_agg(like_after order by place desc) filter (where like_after is not null))[1] as like_last
        from numbered group by former_key, sharer, life
    ), found as materialized (
        select l.*, case when l.is_open then
            coalesce(case when f.rows = 1 and l.sharer = '' then f.key end, k.key) end as live_key
        from lives l
        left join live_by_former f using (former_key)
        left join (select distinct key from live) k on k.key = l.shown
    ), unclaimed as materialized (
        select * from live where key is not null and not exists (select from found where live_key = live.key)
    ), recognised as (
        -- Where the former key leads nowhere, the one row that has all the last values is the same row.
        select lost.like_last, min(later.key) as key
        from (
            select like_last, min(last) as last from found where is_open and live_key is null
            group by like_last having count(*) = 1) lost
        join (
            select coalesce(live_key, shown), like_first, first from found where not created
            union all
            select key, likeness, null from unclaimed
        ) later (key, likeness, first) on later.likeness = lost.like_last and (later.first > lost.last) is not false
        group by lost.like_last having count(*) = 1
    ), keyed as (
        select f.former_key, f.sharer, f.life, f.named, f.is_open, f.deleted,
            coalesce(f.live_key, r.key, f.shown) as key,
            case when f.created then f.first else 0 end as first,
            case when f.live_key is null then f.last else 9223372036854775807 end as last
        from found f left join recognised r on r.like_last = f.like_last and f.is_open and f.live_key is null
        union all
        select null, null, null, null, false, false, key, 0, 9223372036854775807 from unclaimed
    ), filed as (
        -- A deleted row leaves the key to another that had it at the same time, such as the duplicate
        -- that stayed. Otherwise its delete would seem to be that row's.
        select former_key, sharer, life, is_open, coalesce(case when (deleted and not (select extends from options)
            and min(first) over (partition by key order by last desc rows between unbounded preceding and 1 preceding) < last
        ) is not true then key end, named) as key
        from keyed
    )
    select n.in_outbox, n.id, n.former_key, f.key, f.is_open
    from numbered n join filed f using (former_key, sharer, life)
    where n.id is not null;
end $$;

-- Gives deliveries' jobs the keys that `refiled` lists, and with those their groups.
create or replace function "changes".refile_jobs(lineage text, parts jsonb) returns void
language plpgsql as $$
declare
    former_groups text[];
    moved bigint[];
begin
    -- Only one job of a group can run, so each passes through a group of its own.
    with rewritten as (
        update "jobs".jobs j
        set payload = "changes".with_member(j.payload, 'change', j.payload::json ->> 'change',
                "changes".entry_with_key(j.payload::json ->> 'change', r.key, parts)),
            record = ('x' || left(encode(sha256(convert_to(lineage || r.key, 'UTF8')), 'hex'), 16))::bit(64)::bigint,
            "group" = j."group" || ' ' || j.id
        from (
            select id, "group", (payload::json -> 'change' ->> 'sequence')::bigint as sequence
            from "jobs".jobs where subscription is not null offset 0) was
        join "changes".refiled r on r.origin = lineage and not r.in_outbox and r.id = was.sequence
        where j.id = was.id
        returning j.id, was."group")
    select array_agg(id), array_agg(distinct "group") into moved, former_groups from rewritten where "group" is not null;

    update "jobs".jobs j
    set "group" = "jobs".delivery_group(j.subscription, j.record),
        state = case when m.second_running then 'waiting' else j.state end,
        lease = case when not m.second_running then j.lease end
    from (
        select id, state = 'running' and id > min(id) filter (where state = 'running')
            over (partition by subscription, record) as second_running
        from "jobs".jobs join unnest(moved) id using (id)) m
    where j.id = m.id;

    perform set_config('enable_nestloop', 'on', true);
    perform "jobs".release_group(name) from (
        select unnest(former_groups) union select "group" from "jobs".jobs join unnest(moved) id using (id)) g (name);
    perform set_config('enable_nestloop', 'off', true);
end $$;

-- Files a table's stored changes under the key of `capture`, unless they are so already. `lineage`
-- is the origin of the table's resources.
--
-- Call it before the writers are paused, to do the bulk of the work. register() makes the `last` call,
-- for what they wrote meanwhile. Both are in one transaction, so no worker sees a mix of keys.
create or replace function "changes".refile(lineage text, descriptor jsonb, capture jsonb, last boolean) returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off set work_mem = '64MB'
set TimeZone = 'UTC' set DateStyle = 'ISO' set IntervalStyle = 'iso_8601' set bytea_output = 'hex' set extra_float_digits = '3' set lc_monetary = 'C' as $$
#variable_conflict use_variable
declare
    relation oid := to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table'));
    parts jsonb := "changes".key_parts(descriptor, capture -> 'key');
    fields jsonb := "changes".key_parts(descriptor, (capture -> 'key') || (capture -> 'visible'));
    earlier record;
    keys jsonb;
    names text[];
    former jsonb;
    compared jsonb;
    since xid8;
begin
    select jsonb_object_agg(r.name, own), array_agg(r.name order by r.captured desc, r.name) into keys, names
    from "changes".resources r, "changes".key_parts(r.descriptor, r.capture -> 'key') own
    where r.origin = lineage and not "changes".is_same_key(own, parts);
    if keys is null then
        return;
    end if;
    perform "changes".fence();
    if row_security_active(relation) then
        raise insufficient_privilege using message = format(
            'the key of %s changes, and row security hides the rows that tell each record''s new key: '
            'migrate as a role that bypasses it, or turn FORCE ROW LEVEL SECURITY off meanwhile', relation::regclass);
    end if;

    select r.capture into earlier from "changes".resources r where r.name = names[1];
    select jsonb_agg(coalesce(today || jsonb_build_object('names', (today -> 'names') || (part -> 'names')), part) order by place),
        -- Where a former key's column is gone or has new values, rows are recognised by their other fields.
        case when bool_or(today is null or not "changes".is_same_form(part, today)) then '{}'::jsonb end
    into former, compared
    from jsonb_array_elements(keys -> names[1]) with ordinality k (part, place)
    left join lateral (
        select today from jsonb_array_elements(fields) today where "changes".is_same_column(part, today) limit 1) f on true;
    select compared || coalesce(jsonb_object_agg(field ->> 'name', field -> 'default'), '{}') into compared
    from jsonb_array_elements(fields) field
    where earlier.capture -> 'visible' @> jsonb_build_array(field - array['names', 'default', 'renamed', 'labels'])
        and field ->> 'name' in (select c.name from "changes".readable_columns(relation) c where c.declared = field -> 'declared')
        and not exists (select from jsonb_array_elements(former || parts) part where "changes".is_same_column(part, field))
        and field -> 'renamed' = '{}';
    select jsonb_agg(part || jsonb_build_object('kept', exists (
        select from jsonb_array_elements(former) was where "changes".is_same_column(was, part))) order by place)
    into parts from jsonb_array_elements(parts) with ordinality k (part, place);

    -- It ends with the transaction. A temporary table would need a privilege of its own.
    if to_regclass('"changes".refiled') is null then
        create unlogged table "changes".refiled (
            origin text not null, in_outbox boolean, id bigint, former_key text, key text, is_open boolean,
            pending boolean not null default true, began xid8);
        -- The last call, for which writers wait, must not read all of it.
        create index on "changes".refiled (origin) where began is not null;
        create index on "changes".refiled (origin, id) where in_outbox;
        create index on "changes".refiled (hashtext(former_key)) where is_open;
    end if;
    since := (select r.began from "changes".refiled r where r.origin = lineage and r.began is not null);
    if since is null then
        insert into "changes".refiled (origin, began) values (lineage, pg_snapshot_xmin(pg_current_snapshot()));
    end if;
    insert into "changes".refiled (origin, in_outbox, id, former_key, key, is_open, pending)
    select lineage, n.*, since is not null from "changes".new_keys(lineage, relation, keys, former, parts, compared, since) n;

    if since is null then
        analyze "changes".refiled;
        update "changes".history h
        set key = r.key, before = "changes".with_key(h.before, r.key, parts), after = "changes".with_key(h.after, r.key, parts)
        from "changes".refiled r
        where h.resource = any (names) and r.origin = lineage and not r.in_outbox and r.id = h.sequence;

        update "changes".log l set entries = rewritten.entries
        from (
            select s.last, string_agg(coalesce("changes".entry_with_key(s.line, r.key, parts), s.line), chr(10) order by s.place)
            from (
                select l.last, e.line, e.place, (nullif(e.line, '')::json ->> 'sequence')::bigint as sequence
                from "changes".log l, string_to_table(l.entries, chr(10)) with ordinality e (line, place)
                where "changes".mentions(l.entries, names)
                offset 0) s
            left join "changes".refiled r on r.origin = lineage and not r.in_outbox and r.id = s.sequence
            group by s.last
        ) rewritten (last, entries)
        where l.last = rewritten.last;

        perform "changes".refile_jobs(lineage, parts);
    end if;
    update "changes".outbox o
    set key = r.key, old = "changes".with_key(o.old, r.key, parts), new = "changes".with_key(o.new, r.key, parts)
    from "changes".refiled r
    where keys ? o.resource and r.origin = lineage and r.in_outbox and r.id = o.id and r.pending = (since is not null);
    if not last then
        return;
    end if;

    -- The rows come in another order now.
    update "changes".backfills b set position = null, rows = 0 where b.resource = any (names);
    update "changes".resources r
    set hashed_key = null,
        former_keys = r.former_keys || case when r.former_keys @> jsonb_build_array(r.capture -> 'key')
            then '[]' else jsonb_build_array(r.capture -> 'key') end,
        -- What is stored under the table's other names goes by the new key too.
        capture = jsonb_set(r.capture, '{key}', capture -> 'key'),
        descriptor = r.descriptor || jsonb_build_object('key', descriptor -> 'key', 'fields', (r.descriptor -> 'fields') || (
            select coalesce(jsonb_agg(field), '[]') from jsonb_array_elements(descriptor -> 'fields') field
            where descriptor -> 'key' ? (field ->> 'column')
                and not r.descriptor -> 'fields' @> jsonb_build_array(jsonb_build_object('column', field -> 'column'))))
    where r.name = any (names);
    if exists (select from "changes".refiled r where r.origin <> lineage and r.began is not null) then
        update "changes".refiled r set began = null where r.origin = lineage and r.began is not null;
    else
        drop table "changes".refiled;
    end if;
end $$;

-- A descriptor with the further names that this database has stored its fields under. A migration
-- knows only those of the database that it was written on, which may never have undone a rename.
create or replace function "changes".with_known_names(given jsonb) returns jsonb
language sql stable set search_path = pg_catalog, pg_temp as $$
    select jsonb_set(given, '{fields}', jsonb_agg(jsonb_set(field, '{was}', (field -> 'was') || to_jsonb(array(
        select distinct former
        from "changes".resources r, jsonb_array_elements(r.descriptor -> 'fields') known,
            jsonb_array_elements_text(known -> 'was') former
        where r.name = given ->> 'name' and ((field -> 'was') || (field -> 'column')) ? (known ->> 'column')
            and not (field -> 'was') ? former
            and not given -> 'fields' @> jsonb_build_array(jsonb_build_object('column', former))
    ))) order by place))
    from jsonb_array_elements(given -> 'fields') with ordinality f (field, place)
$$;

-- The origin for a resource that is being given triggers: its own while it has some, or else that of
-- the resource which it continues. A retired name that another table takes begins a new one.
create or replace function "changes".origin_for(resource text, continues text, capture jsonb) returns text
language sql set search_path = pg_catalog, pg_temp as $$
    with known as (
        select r.name, r.origin, r.captured, r.capture -> 'schema' = origin_for.capture -> 'schema'
            and r.capture -> 'table' = origin_for.capture -> 'table' as here
        from "changes".resources r
    ), free as (
        select * from known where origin not in (select origin from known where captured and not here)
    )
    select coalesce(
        (select origin from known where name = resource and captured),
        (select origin from free where name = continues),
        (select origin from free where name = resource
            and (here or origin not in (select origin from known where name <> resource))),
        (select gen_random_uuid()::text from known where name = resource),
        resource)
$$;

-- A descriptor in which each field says when it last changed what it can hold. Gaining a label
-- does not count: an earlier build must wait for a later one to read it.
create or replace function "changes".with_alteration_times(given jsonb, capture jsonb) returns jsonb
language sql set search_path = pg_catalog, pg_temp as $$
    with fields as (
        select v.is_given, f.field, f.place, c.labels, jsonb_build_array(
            f.field - array['name', 'column', 'was', 'altered_at', 'optional'], c.declared) as form
        from (
            select true, given, capture
            union all
            select false, r.descriptor, r.capture from "changes".resources r where r.name = given ->> 'name'
        ) v (is_given, descriptor, capture)
        cross join jsonb_array_elements(v.descriptor -> 'fields') with ordinality f (field, place)
        left join jsonb_to_recordset(v.capture -> 'visible') c (name text, declared jsonb, labels jsonb)
            on c.name = f.field ->> 'column'
    )
    select jsonb_set(given, '{fields}', jsonb_agg(g.field || jsonb_build_object('altered_at', coalesce(
        (select min((k.field -> 'altered_at')::bigint) from fields k
        where not k.is_given and ((g.field -> 'was') || (g.field -> 'column')) ? (k.field ->> 'column')
            and k.form = g.form and (g.labels @> k.labels) is not false),
        (extract(epoch from clock_timestamp()) * 1000000)::bigint)) order by g.place))
    from fields g where g.is_given
$$;

-- Refuses to give a resource new triggers where that would leave a table uncaptured by accident, or
-- reveal a sensitive column. `by_search_path` says that its model names no schema. Otherwise it makes
-- register() note the columns anew, which undoing a migration must not: the table is then not yet
-- as the earlier triggers expect it.
create or replace function "changes".admit(
    resource text, handler text, schema text, "table" text, by_search_path boolean, visible text[], sensitive text[]
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    relation oid := to_regclass(format('%I.%I', schema, "table"));
    capture jsonb := (select r.capture from "changes".resources r where r.name = resource and r.captured);
    captured regclass := (select t.tgrelid from pg_trigger t
        where t.tgfoid = to_regprocedure(format('"changes".%I()', handler)) and t.tgparentid = 0 and t.tgtype & 32 = 0 limit 1);
begin
    if relation is null then
        raise undefined_table using message = format(
            'this migration was written for %I.%I, which this database does not have%s: a migration names its '
            'table''s schema, so give the table that name, or write the migration against a database like this one',
            schema, "table", (select ' (it has ' || string_agg(c.oid::regclass::text, ', ') || ')'
                from pg_class c where c.relname = "table" and c.relkind in ('r', 'p')));
    elsif captured <> relation and by_search_path and capture ->> 'table' = "table"
        and captured = to_regclass(quote_ident(capture ->> 'schema') || '.' || quote_ident("table"))
    then
        raise object_not_in_prerequisite_state using message = format(
            '%s would lose its triggers to %s, for which this migration was written under another search_path: '
            'a resource has one table in a database', captured, relation::regclass);
    elsif captured = relation and "changes".misnamed_columns(relation, capture) && visible then
        perform "changes".check_secrecy(relation, resource);
    end if;
    update "changes".resources r set noted_columns = r.noted_columns - to_jsonb(sensitive)::text where r.name = resource;
end $$;

-- Stores a resource's row. What needs scrubbing, or filing under a new key, is decided here, by what
-- this database has stored.
create or replace function "changes".register(
    descriptor jsonb, capture jsonb, fingerprint text, functions text[], continues text) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    select "changes".refile("changes".origin_for(descriptor ->> 'name', continues, capture),
        "changes".with_known_names(descriptor), capture, last => true)
    where functions <> '{}';

    insert into "changes".resources as r (name, origin, descriptor, captured, capture, fingerprint, seal, former_keys, noted_columns)
    select descriptor ->> 'name', o.origin,
        "changes".with_alteration_times("changes".with_known_names(descriptor), capture),
        functions <> '{}', capture, fingerprint, "changes".seal(functions),
        (select coalesce(jsonb_agg(distinct key), '[]')
        from "changes".resources other, jsonb_array_elements(other.former_keys) key where other.origin = o.origin),
        jsonb_build_object(jsonb_path_query_array(capture, '$.sensitive[*].name')::text,
            jsonb_build_object('relation', t.oid::oid, 'names', "changes".column_names(t.oid)))
    from to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table')) t (oid),
        "changes".origin_for(descriptor ->> 'name', continues, capture) o (origin)
    on conflict (name) do update
    set descriptor = excluded.descriptor, captured = excluded.captured, capture = excluded.capture,
        origin = case when excluded.captured then excluded.origin else r.origin end,
        fingerprint = excluded.fingerprint, seal = excluded.seal,
        former_keys = case when excluded.captured and excluded.origin = r.origin then excluded.former_keys else r.former_keys end,
        noted_columns = excluded.noted_columns || r.noted_columns,
        (unscrubbed, unscrubbed_tenant) = (
            select coalesce(array_agg(distinct hidden), '{}'),
                coalesce(bool_or(r.unscrubbed_tenant or hidden = r.descriptor ->> 'tenant'), false)
            from jsonb_array_elements(excluded.descriptor -> 'fields') field,
                jsonb_array_elements_text((field -> 'was') || (field -> 'column')) hidden
            where (field -> 'sensitive')::boolean and (hidden = any (r.unscrubbed) or not exists (
                select from jsonb_array_elements(r.descriptor -> 'fields') known
                where (known -> 'sensitive')::boolean and ((known -> 'was') || (known -> 'column')) ? hidden)))
$$;

-- A JSON object without some members. `json`, unlike `jsonb`, keeps the other values byte for byte.
create or replace function "changes".without(object text, members text[]) returns text
language sql immutable strict set search_path = pg_catalog, pg_temp as $$
    select '{' || coalesce(string_agg(to_json(key)::text || ':' || value::text, ',' order by place), '') || '}'
    from json_each(object::json) with ordinality m (key, value, place)
    where key <> all (members)
$$;

-- Whether an image got its tenant from one of these columns, and not from today's tenant column.
create or replace function "changes".is_tenant_among(tenant text, image text, columns text[], tenant_columns text[])
returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select coalesce(bool_or(key = any (columns)) and not bool_or(key = any (tenant_columns)), false)
    from json_each_text(image::json)
    where tenant is not null and value = tenant
$$;

-- A log entry, or the payload of a delivery job, without these columns' values.
create or replace function "changes".scrubbed(entry text, columns text[], tenant boolean, tenant_columns text[])
returns text
language plpgsql immutable strict set search_path = pg_catalog, pg_temp as $$
begin
    return (
        select '{' || string_agg(to_json(key)::text || ':' || case
            when json_typeof(value) <> 'object' then value::text
            when key in ('before', 'after') then "changes".without(value::text, columns)
            when key = 'change' then "changes".scrubbed(value::text, columns, tenant, tenant_columns)
            else value::text end, ',' order by place) || '}'
        from json_each(entry::json) with ordinality m (key, value, place)
        where case when key <> 'tenant' then true else not (tenant or "changes".is_tenant_among(value #>> '{}',
            coalesce(entry::json ->> 'after', entry::json ->> 'before'), columns, tenant_columns)) end);
end $$;

-- An outbox row's digests, with one for each value that leaves its image, so that `changed` stays exact.
create or replace function "changes".with_digests(digests text, image text, columns text[], salt text) returns text
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select coalesce((coalesce(digests, '{}')::jsonb || jsonb_object_agg(
        key, encode(sha256(convert_to(salt || key || '=' || value::text, 'SQL_ASCII')), 'base64')))::text, digests)
    from json_each(image::json)
    where key = any (columns)
$$;

-- Removes the stored values of every column that has become sensitive.
create or replace function "changes".scrub() returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    r record;
    salt text := gen_random_uuid();
    mark text;
    notice constant text := 'removed, because a field became sensitive';
begin
    perform "changes".fence();
    -- The table's changes are stored under its other names too.
    update "changes".resources former
    set unscrubbed = array(select distinct unnest(former.unscrubbed || heir.unscrubbed)),
        unscrubbed_tenant = former.unscrubbed_tenant or (former.descriptor ->> 'tenant' = any (heir.unscrubbed)) is true
    from "changes".resources heir
    where heir.origin = former.origin and heir.captured and not former.captured and heir.unscrubbed <> '{}';

    for r in
        select name, unscrubbed as columns, unscrubbed_tenant as tenant,
            array(select jsonb_array_elements_text((field -> 'was') || (field -> 'column'))
                from jsonb_array_elements(descriptor -> 'fields') field
                where field ->> 'column' = descriptor ->> 'tenant') as tenant_columns,
            array(select to_json(c)::text || ':' from unnest(unscrubbed) c) as labels
        from "changes".resources where unscrubbed <> '{}'
    loop
        mark := '"resource":' || to_json(r.name)::text;

        update "changes".outbox o
        set old = "changes".without(o.old, r.columns),
            new = "changes".without(o.new, r.columns),
            old_digests = "changes".with_digests(o.old_digests, o.old, r.columns, concat(salt, o.transaction, o.key)),
            new_digests = "changes".with_digests(coalesce(o.new_digests, case when o.op = 'UPDATE' then o.old_digests end),
                o.new, r.columns, concat(salt, o.transaction, o.key))
        where o.resource = r.name
            and exists (select from unnest(r.labels) label where strpos(concat(o.old, o.new), label) > 0);

        update "changes".history h
        set before = "changes".without(h.before, r.columns),
            after = "changes".without(h.after, r.columns),
            tenant = case when not (r.tenant or "changes".is_tenant_among(
                h.tenant, coalesce(h.after, h.before), r.columns, r.tenant_columns)) then h.tenant end,
            former_tenant = case when not (r.tenant or "changes".is_tenant_among(
                h.former_tenant, h.before, r.columns, r.tenant_columns)) then h.former_tenant end
        where h.resource = r.name
            and exists (select from unnest(r.labels) label where strpos(concat(h.before, h.after), label) > 0);

        update "changes".log l
        set entries = (
            select string_agg(case
                when strpos(line, mark) = 0 then line
                when line::json ->> 'resource' <> r.name then line
                else "changes".scrubbed(line, r.columns, r.tenant, r.tenant_columns) end, chr(10) order by place)
            from string_to_table(l.entries, chr(10)) with ordinality s (line, place))
        where strpos(l.entries, mark) > 0
            and exists (select from unnest(r.labels) label where strpos(l.entries, label) > 0);

        -- A handler's error may quote the record.
        update "jobs".jobs j
        set payload = "changes".scrubbed(j.payload, r.columns, r.tenant, r.tenant_columns),
            last_error = case when j.last_error is not null then notice end, redacted = true
        where case when j.subscription is not null and strpos(j.payload, '"resource"') > 0
            then j.payload::json -> 'change' ->> 'resource' = r.name end;

        update "changes".subscriptions set last_error = notice
        where last_error is not null and exists (
            select from string_to_table(pattern, ', ') one where one = '*' or starts_with(one, r.name || '.'));

        update "changes".resources set unscrubbed = '{}', unscrubbed_tenant = false where name = r.name;
    end loop;
end $$;

-- A function that gained an argument is a new one to PostgreSQL. It takes over the grants of the old
-- one, which goes. A worker's role gets the functions that are new altogether.
do $$
declare
    just_written xid := (select xmin from pg_catalog.pg_proc where oid = '"changes".fence()'::regprocedure);
    statement text;
begin
    foreach statement in array array(
        with superseded as (
            select old.oid::regprocedure as old, new.oid::regprocedure as new, old.proacl
            from pg_catalog.pg_proc old
            join pg_catalog.pg_proc new using (pronamespace, proname)
            where pronamespace in ('"changes"'::regnamespace, '"jobs"'::regnamespace)
                and new.xmin = just_written and old.xmin <> just_written
        )
        select format('grant execute on function %s to %s', new, a.grantee::regrole)
        from superseded, aclexplode(proacl) a where a.grantee <> 0
        union all
        select distinct format('drop function %s', old) from superseded
        union all
        select format('grant execute on all functions in schema "changes", "jobs" to %s', a.grantee::regrole)
        from pg_catalog.pg_proc p, aclexplode(p.proacl) a
        where p.oid = '"jobs".hold(bigint)'::regprocedure and a.grantee not in (0, p.proowner))
    loop
        execute statement;
    end loop;
end $$;

-- PostgreSQL lets everyone run a new function, and default privileges may name further roles.
-- Whoever could attach a trigger function to a table of their own could forge changes.
do $$
declare
    granted record;
begin
    for granted in
        select distinct p.oid::regprocedure as function, a.grantee
        from pg_catalog.pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) a
        where p.pronamespace in ('"changes"'::regnamespace, '"jobs"'::regnamespace) and a.grantee <> p.proowner
            and (a.grantee = 0 or p.prorettype = 'trigger'::regtype
                or not has_schema_privilege(a.grantee, p.pronamespace, 'usage'))
    loop
        execute format('revoke all on routine %s from %s', granted.function,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
end $$;

-- A dump of the schema alone has no rows.
insert into "jobs".protobase_jobs default values on conflict do nothing;
insert into "changes".protobase_changes default values on conflict do nothing;
update "changes".protobase_changes
set editions = array_remove(editions, 'e177ee1053dc5cd1') || 'e177ee1053dc5cd1'::text, seal = "changes".seal(null),
    incarnation = coalesce(incarnation, "changes".incarnation());
select "changes".hash_keys();
