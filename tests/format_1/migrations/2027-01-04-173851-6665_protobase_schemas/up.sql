-- Written by `cargo protobase migrate`.
do $body$
declare
    granted record;
begin
    if to_regclass('"jobs".protobase_jobs') is not null then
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
        from pg_catalog.pg_namespace where oid = '"jobs"'::regnamespace
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"jobs"'::regnamespace
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
end
$body$;

do $body$
declare
    granted record;
begin
    if to_regclass('"changes".protobase_changes') is not null then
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
        from pg_catalog.pg_namespace where oid = '"changes"'::regnamespace
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '"changes"'::regnamespace
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
end
$body$;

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

-- Fails unless the lease is still held, and keeps it from changing hands until commit.
create or replace function "jobs".hold(lease_token bigint) returns void
language plpgsql as $$
begin
    perform from "jobs".leases where token = lease_token for key share;
    if not found then
        raise 'another worker took over' using constraint = 'protobase_stale';
    end if;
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
                max_attempts = most_attempts, key = null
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
    delete from "jobs".leases where name like 'worker:%' and expires_at < statement_timestamp();
    lost := array(
        select lease from "jobs".jobs where state = 'running' except select token from "jobs".leases);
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

-- Fails if fence() was called since `seen`, and makes the next call wait until commit.
create or replace function "changes".hold_epoch(seen bigint) returns void
language plpgsql as $$
begin
    perform from "changes".protobase_changes where epoch = seen for share;
    if not found then
        raise 'a migration or an erasure changed what is stored' using constraint = 'protobase_stale';
    end if;
end $$;

-- The outbox rows that a snapshot did not show. Starting there skips the dead index entries that an
-- old transaction keeps vacuum from removing.
create or replace function "changes".undrained(drained pg_snapshot)
returns table ("row" tid, id bigint, transaction xid8, created_at timestamptz, key text, size integer)
language sql stable as $$
    select o.ctid, o.id, o.transaction, o.created_at, o.key,
           200 + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
    from "changes".outbox o where o.transaction >= pg_snapshot_xmax(drained)
    union all
    select o.ctid, o.id, o.transaction, o.created_at, o.key,
           200 + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
    from "changes".outbox o where o.transaction = any (array(select pg_snapshot_xip(drained)))
$$;

-- What there is to dispatch. A small backlog comes back as `rows`; a large one, if `may_plan`, is cut into `parts`,
-- each of the batch at the same place in `batches`. Then all that `snapshot` shows is drained.
create or replace function "changes".pending(
    lease_token bigint, drained pg_snapshot, batch_bytes integer, may_plan boolean,
    out snapshot text, out rows tid[], out id_sum bigint, out parts bigint[], out batches bigint[]
) language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
declare
    bytes bigint;
begin
    if drained is null or not exists (select from "changes".batches where lease = lease_token and part = -1) then
        perform "jobs".hold(lease_token);
        delete from "changes".batches;
        insert into "changes".batches values (lease_token, -1, -1, 0, '{}');
        drained := '1:1:';
    end if;

    select pg_current_snapshot(), coalesce(array_agg(u.row), '{}'), coalesce(sum(u.id & 4294967295), 0),
           coalesce(sum(u.size), 0)
    into snapshot, rows, id_sum, bytes
    from (select * from "changes".undrained(drained) limit batch_bytes / 200 + 1) u;
    if bytes <= batch_bytes then
        return;
    end if;
    rows := null;
    if not may_plan then
        return;
    end if;

    -- A record's rows of one transaction stay in one batch. The record is written again only after
    -- that transaction commits, so their last id orders them. Only a record that overfills a batch
    -- makes more than two parts of it.
    delete from "changes".batches where lease = lease_token and part >= 0;
    with grouped as (
        select u.row, u.id, u.size,
               max(u.id) over (partition by hashtext(u.key), u.transaction, u.created_at) as last
        from "changes".undrained(drained) u
    ), placed as (
        select g.row, g.id,
               sum(g.size) over (order by g.last) / batch_bytes as batch,
               sum(g.size) over (order by g.last, g.id rows unbounded preceding) / batch_bytes as slot
        from grouped g
    ), planned as (
        insert into "changes".batches (lease, part, batch, id_sum, rows)
        select lease_token, p.batch + p.slot, p.batch, sum(p.id & 4294967295), array_agg(p.row)
        from placed p group by p.batch, p.slot
        returning part, batch
    )
    select pg_current_snapshot(), coalesce(array_agg(part order by part), '{}'),
           coalesce(array_agg(batch order by part), '{}')
    into snapshot, parts, batches from planned;
end $$;

-- Moves a batch from the outbox to the log and to history: all of it, or nothing.
create or replace function "changes".append(
    lease_token bigint, seen_epoch bigint, rows tid[], id_sum bigint,
    firsts bigint[], lasts bigint[], segments text[],
    sequences bigint[] = null, transactions bigint[] = null, starts timestamptz[] = null,
    writes timestamptz[] = null, resources text[] = null, operations text[] = null, keys text[] = null,
    befores text[] = null, afters text[] = null, changes text[] = null, actor_ids text[] = null,
    roles text[] = null, database_roles text[] = null, tenants text[] = null
) returns void
language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    whole boolean;
begin
    perform "jobs".hold(lease_token), "changes".hold_epoch(seen_epoch);
    -- Events go out as soon as this returns, and their ids must survive a crash.
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'local', true);
    end if;
    with gone as (delete from "changes".outbox where ctid = any (rows) returning id)
    select count(*) = cardinality(rows) and sum(id & 4294967295) = id_sum into whole from gone;
    if whole is not true
        or firsts[1] <> coalesce((select max(last) from "changes".log), 0) + 1 then
        raise 'the outbox or the log changed under the dispatcher' using constraint = 'protobase_stale';
    end if;
    insert into "changes".log (first, last, entries) select * from unnest(firsts, lasts, segments);
    if sequences is not null then
        -- In the select list the arrays are walked in step, without being stored first.
        insert into "changes".history (sequence, transaction, started_at, written_at, resource, operation, key,
                                       before, after, changed, actor_id, actor_roles, database_role, tenant)
        select unnest(sequences), unnest(transactions), unnest(starts), unnest(writes), unnest(resources),
               unnest(operations), unnest(keys), unnest(befores), unnest(afters), unnest(changes),
               unnest(actor_ids), unnest(roles), unnest(database_roles), unnest(tenants);
    end if;
end $$;

-- Moves a subscription's cursor, and stores as jobs the deliveries before it that are not done.
create or replace function "changes".acknowledge(
    subscription text, lease_token bigint, seen_epoch bigint, from_cursor bigint, to_cursor bigint,
    crash_count integer, deferred json, most_attempts integer, due timestamptz
) returns bigint[]
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    ids bigint[] := '{}';
begin
    -- Inside a handler's transaction, a process frozen before its COMMIT would block a takeover.
    perform "jobs".hold(lease_token), set_config('idle_in_transaction_session_timeout', '5s', true);
    if json_array_length(deferred) > 0 then
        perform "changes".hold_epoch(seen_epoch);
        with stored as (
            insert into "jobs".jobs
                (kind, "group", payload, state, lease, attempts, max_attempts, suspect, last_error, run_at)
            select 'deliver:' || subscription, d."group", d.payload, d.state::"jobs".state,
                   case when d.state in ('running', 'blocked') then lease_token end,
                   d.attempts, most_attempts, d.suspect, d.error, due + make_interval(secs => d.delay)
            from rows from (json_to_recordset(deferred) as (
                "group" text, payload text, state text, attempts integer, suspect boolean, error text, delay float8
            )) with ordinality d
            order by d.ordinality
            returning id)
        select array_agg(id order by id) into ids from stored;
    end if;
    update "changes".subscriptions set cursor = to_cursor, crashes = crash_count
    where name = subscription and cursor = from_cursor;
    if not found then
        raise 'the cursor was moved' using constraint = 'protobase_stale';
    end if;
    return ids;
end $$;

-- Stores a subscription at the end of the log, or moves one from its earlier name with all it has.
-- Returns the names that it goes by, the current one first: a build from before a rename serves the
-- renamed subscription, unless it has that one too, among `siblings`.
create or replace function "changes".subscribe(subscription text, patterns text, earlier text, siblings text[])
returns text[]
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    if not exists (select from "changes".subscriptions where name = subscription) then
        delete from "jobs".leases where name = 'subscription:' || earlier;
        update "changes".subscriptions
        set name = subscription, former_names = former_names || earlier, revision = revision + 1
        where name = earlier;
        if found then
            update "changes".backfills set audience = subscription where audience = earlier;
            update "jobs".jobs
            set kind = 'deliver:' || subscription, "group" = 'deliver:' || subscription || right("group", 17)
            where kind = 'deliver:' || earlier;
        end if;
        subscription := coalesce((
            select name from "changes".subscriptions
            where name = subscription or (subscription = any (former_names) and name <> all (siblings))
            order by name = subscription desc limit 1), subscription);
    end if;
    insert into "changes".subscriptions as s (name, pattern, cursor)
    select subscription, patterns, coalesce(max(last), 0) from "changes".log
    on conflict (name) do update set pattern = excluded.pattern where s.pattern <> excluded.pattern;
    return (select name || former_names from "changes".subscriptions where name = subscription);
end $$;

-- The expressions for the key, image and digests of a row `r` of a table as it is now. Only listed
-- columns are read, and those that are gone are left out. $2 is the salt.
create or replace function "changes".reading(
    relation oid, listing jsonb, out key text, out image text, out digests text, out shape text)
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
#variable_conflict use_column
begin
    with present as (
        select c.attnum, c.name, c.declared::jsonb, format('coalesce(to_json(r.%I%s)::text, ''null'')',
            c.name, case when not c.as_text then '' when c."array" then '::text[]' else '::text' end) as value
        from (
select a.attnum, a.attname::text as name,
    json_build_object('schema', dn.nspname, 'name', d.typname) as declared,
    case when b.typtype = 'e' then 'enum' when bn.nspname = 'pg_catalog' then b.typname::text end as base,
    bn.nspname::text as base_schema,
    peeled.is_array as "array", d.typtype = 'd' as domain,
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
        -- A sensitive column stays hidden when it takes the name of a visible one.
        where not exists (
            select from "changes".resources r
            join pg_attribute a on a.attrelid = r.relation and a.attnum = any (r.sensitive_places)
            where r.name = listing ->> 'resource' and a.attname = c.name
                and (r.relation = reading.relation or r.relation in (select pg_partition_ancestors(reading.relation)))
                and not listing -> 'sensitive' @> jsonb_build_array(jsonb_build_object('name', c.name)))
    ), listed as (
        select part, l.place, l.item ->> 'name' as name, l.item -> 'declared' as declared
        from unnest(array['key', 'visible', 'sensitive']) part,
            jsonb_array_elements(listing -> part) with ordinality l (item, place)
    ), keys as (
        -- A key column that was renamed is still found in its place in the primary key.
        select l.name, l.place, coalesce(p.value, (
            select q.value
            from pg_index i
            join present q on q.attnum = i.indkey[l.place::int - 1]
            where i.indrelid = relation and i.indisprimary
                and i.indnkeyatts = jsonb_array_length(listing -> 'key')
                and q.name not in (select name from listed)
        )) as value
        from listed l left join present p using (name)
        where l.part = 'key'
    ), whole_key as (
        -- Without a key each row stands alone: that is better than folding all rows into one.
        select format('''['' || %s || '']''', string_agg(
            coalesce(value, 'to_json(gen_random_uuid())::text'), ' || '','' || ' order by place)) as sql
        from keys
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

-- Stores a resource's row. What needs scrubbing is decided here, by what this database has stored.
create or replace function "changes".register(
    descriptor jsonb, capture jsonb, fingerprint text, functions text[], continues text) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    insert into "changes".resources as r
        (name, origin, descriptor, captured, capture, fingerprint, seal, relation, sensitive_places)
    select descriptor ->> 'name', "changes".origin_for(descriptor ->> 'name', continues, capture),
        "changes".with_known_names(descriptor), functions <> '{}', capture, fingerprint, "changes".seal(functions),
        t.oid, array(select attnum from pg_attribute where attrelid = t.oid
            and capture -> 'sensitive' @> jsonb_build_array(jsonb_build_object('name', attname)) order by attnum)
    from to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table')) t (oid)
    on conflict (name) do update
    set descriptor = excluded.descriptor, captured = excluded.captured, capture = excluded.capture,
        origin = case when excluded.captured then excluded.origin else r.origin end,
        fingerprint = excluded.fingerprint, seal = excluded.seal,
        relation = excluded.relation, sensitive_places = excluded.sensitive_places,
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
                h.tenant, coalesce(h.after, h.before), r.columns, r.tenant_columns)) then h.tenant end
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
            last_error = case when j.last_error is not null then notice end
        where case when j.kind like 'deliver:%' and strpos(j.payload, '"resource"') > 0
            then j.payload::json -> 'change' ->> 'resource' = r.name end;

        update "changes".subscriptions set last_error = notice
        where last_error is not null and exists (
            select from string_to_table(pattern, ', ') one where one = '*' or starts_with(one, r.name || '.'));

        update "changes".resources set unscrubbed = '{}', unscrubbed_tenant = false where name = r.name;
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

update "changes".protobase_changes
set editions = array_remove(editions, 'f229baeacefa050b') || 'f229baeacefa050b'::text, seal = "changes".seal(null);
