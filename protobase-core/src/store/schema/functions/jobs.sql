-- The workers' functions turn sequential scans off: their plans are cached, and these tables go
-- from empty to huge and back faster than statistics follow. A group is asked for as a range, since
-- with `=` the planner may walk the primary key and filter.

create or replace function {jobs}.enqueue(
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
    insert into {jobs}.jobs as j (kind, payload, run_at, priority, key, "group")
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
create or replace function {jobs}.release_group(group_name text) returns void
language plpgsql as $$
declare
    head bigint := (
        select id from {jobs}.jobs where "group" between group_name and group_name order by "group", id limit 1);
    head_state {jobs}.state;
begin
    select state into head_state from {jobs}.jobs where id = head for no key update skip locked;
    if head_state = 'blocked' then
        update {jobs}.jobs set state = 'waiting', lease = null where id = head;
    elsif head_state is null and head is not null then
        insert into {jobs}.unreleased values (group_name);
    end if;
end $$;

-- The first job of a group is never left blocked, whoever deletes the one before it.
create or replace function {jobs}.release_groups() returns trigger
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
    perform {jobs}.release_group(g."group") from (select distinct "group" from gone where "group" is not null) g;
    return null;
end $$;

-- The highest priority under `below`, and over `above` if given, that has a due job. One probe per
-- priority, so that jobs scheduled for later cost nothing.
create or replace function {jobs}.due_priority(job_kind text, below bigint, above integer, due timestamptz)
returns integer
language plpgsql stable set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    first record;
begin
    loop
        select priority, run_at into first from {jobs}.jobs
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
create or replace function {jobs}.leads_group(job bigint, group_name text) returns boolean
language plpgsql as $$
begin
    -- The lock makes whoever deletes the earlier job wait, and then see what is blocked here.
    perform from {jobs}.jobs where "group" >= group_name and ("group", id) < (group_name, job)
    order by "group" desc, id desc limit 1 for key share skip locked;
    if found then
        update {jobs}.jobs set state = 'blocked' where id = any (array(
            select id from {jobs}.jobs
            where "group" <= group_name and ("group", id) >= (group_name, job) and state is not distinct from 'waiting'
            for update skip locked));
        return false;
    end if;
    if exists (select from {jobs}.jobs where "group" >= group_name and ("group", id) < (group_name, job)) then
        return false;
    end if;
    -- A later job that committed first is running.
    update {jobs}.jobs set run_at = greatest(run_at, statement_timestamp()) + interval '100 ms'
    where id = job and exists (select from {jobs}.jobs where "group" = group_name and state = 'running');
    return not found;
end $$;

-- Starts up to `wanted` jobs. The caller starts the first `idle` at once; only those can be a last
-- attempt or a suspect, since a crash counts against every claimed job. Given the place of an earlier
-- job, it takes only higher priorities, and that priority from there on.
create or replace function {jobs}.claim(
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
    perform {jobs}.hold(lease_token);
    while taken < wanted and bytes < 16 * 1024 * 1024 loop
        level := coalesce({jobs}.due_priority(job_kind, level, after_priority, due),
            case when level > after_priority then after_priority end);
        exit when level is null;
        for candidate in
            select j.ctid as row, j.id, j."group", j.suspect, j.attempts + 1 >= most_attempts as last_attempt,
                   octet_length(j.payload) as size
            from {jobs}.jobs j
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
                    and not {jobs}.leads_group(candidate.id, candidate."group");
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
            update {jobs}.jobs j
            set state = 'running', lease = lease_token, attempts = j.attempts + 1,
                max_attempts = most_attempts, key = null, redacted = false
            where j.ctid = any (chosen)
            returning j.*)
        select s.id, s.attempts, s.suspect, s."group"::text, s.payload, s.priority, s.run_at from started s
        order by s.priority desc, s.run_at, s.id;
end $$;

-- Deletes what succeeded and reschedules what failed. Returns how many of `done` were still ours.
create or replace function {jobs}.settle(lease_token bigint, done bigint[], failed json, due timestamptz, flush boolean)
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
    delete from {jobs}.jobs where id = any (done) and lease is not distinct from lease_token;
    get diagnostics deleted = row_count;
    for failure in
        select * from json_to_recordset(failed) f(id bigint, attempts integer, error text, delay float8)
    loop
        -- Its payload lost a value meanwhile: the error may quote that, and the attempt says nothing of what is left.
        update {jobs}.jobs set state = 'waiting', run_at = due, attempts = greatest(attempts - 1, 0), lease = null, redacted = false
        where id = failure.id and lease is not distinct from lease_token and state is not distinct from 'running' and redacted;
        update {jobs}.jobs
        set state = (case when failure.delay is null then 'dead' else 'waiting' end)::{jobs}.state,
            run_at = due + make_interval(secs => coalesce(failure.delay, 0)),
            attempts = failure.attempts, last_error = failure.error, lease = null, suspect = false
        where id = failure.id and lease is not distinct from lease_token and state is not distinct from 'running';
    end loop;
    return deleted;
end $$;

-- Takes back the jobs of workers that are gone, and releases the groups that had to wait.
create or replace function {jobs}.reap(due timestamptz) returns void
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    lost bigint[];
    groups text[];
begin
    with retried as (delete from {jobs}.unreleased returning "group")
    select array_agg(distinct "group") into groups from retried;
    perform {jobs}.release_group(unnest(groups));

    -- Other leases stay until they are taken over, which tells the next holder of the crash.
    update {jobs}.leases set superseded = true where token in (
        select token from {jobs}.leases
        where purpose = 'worker' and not superseded and expires_at < statement_timestamp() for no key update skip locked);
    delete from {jobs}.leases where token in (select token from {jobs}.leases where superseded for update skip locked);
    lost := array(
        select lease from {jobs}.jobs where state = 'running'
        except select token from {jobs}.leases where not superseded);
    update {jobs}.jobs
    set state = (case when attempts >= max_attempts then 'dead' else 'waiting' end)::{jobs}.state,
        -- At random, or a job that ran beside the culprit would do so every time.
        run_at = case when suspect then due + make_interval(secs => least(attempts, 60) * (1 + random())) else run_at end,
        suspect = true, lease = null, last_error = 'its worker died or froze while it ran'
    where id = any (array(
        select id from {jobs}.jobs where state = 'running' and lease = any (lost) for update skip locked));
end $$;
