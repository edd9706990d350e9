-- The kind and the group under which the queue schedules a subscription's retries.
create or replace function {jobs}.delivery_kind(subscription text) returns text
language sql immutable as $$ select 'deliver:' || subscription $$;

create or replace function {jobs}.delivery_group(subscription text, record bigint) returns text
language sql immutable as $$ select 'deliver:' || subscription || ':' || lpad(to_hex(record), 16, '0') $$;

-- Moves a subscription's cursor, and stores as jobs the deliveries before it that are not done.
-- Without `to_cursor` it only stores them, and takes no lock: a later call in the same transaction
-- must then store the last of them and move the cursor, which fences them all.
create or replace function {changes}.acknowledge(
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
        perform {jobs}.hold(lease_token), {changes}.check_incarnation(seen_incarnation),
            set_config('idle_in_transaction_session_timeout', '5s', true);
        if cardinality(payloads) > 0 then
            perform {changes}.hold_epoch(seen_incarnation, seen_epoch);
        end if;
    end if;
    if cardinality(payloads) > 0 then
        with stored as (
            insert into {jobs}.jobs (subscription, record, kind, "group", payload, state, lease,
                                     attempts, max_attempts, suspect, last_error, run_at)
            select subscription, d.record, {jobs}.delivery_kind(subscription), {jobs}.delivery_group(subscription, d.record),
                   j.payload, d.state::{jobs}.state, case when d.state in ('running', 'blocked') then lease_token end,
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
    update {changes}.subscriptions set cursor = to_cursor, crashes = crash_count
    where name = subscription and cursor = from_cursor;
    if not found then
        raise 'the cursor was moved' using constraint = 'protobase_stale';
    end if;
    return ids;
end $$;

-- Stores a subscription's last failure. Its text may quote a change, so it is withheld if anything
-- was erased or scrubbed since that change was read.
create or replace function {changes}.note_failure(
    subscription text, lease_token bigint, seen_epoch bigint, error text, pause boolean
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform {jobs}.hold(lease_token);
    perform from {changes}.protobase_changes where epoch = seen_epoch for share;
    update {changes}.subscriptions
    set last_error = case when found then error else '[erased]' end, last_error_at = statement_timestamp(),
        paused = paused or pause, revision = revision + pause::integer
    where name = subscription;
end $$;

-- Stores a subscription at the end of the log, or moves one from its earlier name with all it has.
-- Returns the names that it goes by, the current one first: a build from before a rename serves the
-- renamed subscription, unless it has that one too, among `siblings`.
create or replace function {changes}.subscribe(
    subscription text, patterns text, earlier text, siblings text[], only_tenant text, taken text[]
) returns text[]
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
begin
    if not exists (select from {changes}.subscriptions where name = subscription) then
        delete from {jobs}.leases where purpose = 'subscription' and name = earlier;
        update {changes}.subscriptions
        set name = subscription, former_names = former_names || earlier, revision = revision + 1
        where name = earlier;
        if found then
            update {changes}.backfills set audience = subscription where audience = earlier;
            update {jobs}.jobs j
            set subscription = subscription, kind = {jobs}.delivery_kind(subscription),
                "group" = {jobs}.delivery_group(subscription, j.record)
            where j.subscription = earlier;
        end if;
        subscription := coalesce((
            select name from {changes}.subscriptions
            where name = subscription or (subscription = any (former_names) and name <> all (siblings))
            order by name = subscription desc limit 1), subscription);
    end if;
    insert into {changes}.subscriptions as s (name, pattern, tenant, resources, cursor)
    select subscription, patterns, only_tenant, taken, coalesce(max(last), 0) from {changes}.log
    on conflict (name) do update set pattern = excluded.pattern, tenant = excluded.tenant, resources = excluded.resources
        where (s.pattern, s.tenant, s.resources) is distinct from (excluded.pattern, excluded.tenant, excluded.resources);
    return (select name || former_names from {changes}.subscriptions where name = subscription);
end $$;
