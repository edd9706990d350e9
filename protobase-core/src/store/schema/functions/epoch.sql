-- Call first in any transaction that changes the catalog or rewrites stored changes. It waits for
-- the workers' writes under way, and makes each worker drop what it holds in memory.
create or replace function {changes}.fence() returns void
language sql set search_path = pg_catalog, pg_temp as $$
    update {changes}.protobase_changes set epoch = epoch + 1
$$;

-- Differs whenever commits may have been lost: on a promoted standby, on a server that was started
-- from a backup, and in a restored dump. A plain restart cannot be told from those, so it counts too.
create or replace function {changes}.incarnation() returns bigint
language plpgsql stable as $$
begin
    return pg_catalog.hashtextextended(pg_catalog.concat(
        extract(epoch from pg_catalog.pg_postmaster_start_time()), pg_catalog.pg_relation_filepath('{changes}.log')), 0);
end $$;

-- Fails on another server than the one that the caller read from.
create or replace function {changes}.check_incarnation(seen_incarnation bigint) returns void
language plpgsql as $$
begin
    if seen_incarnation <> {changes}.incarnation() then
        raise 'the server was restarted or replaced' using constraint = 'protobase_stale';
    end if;
end $$;

-- Also fails if fence() was called since `seen_epoch`, and makes the next call wait until commit.
create or replace function {changes}.hold_epoch(seen_incarnation bigint, seen_epoch bigint) returns void
language plpgsql as $$
begin
    perform {changes}.check_incarnation(seen_incarnation);
    perform from {changes}.protobase_changes where epoch = seen_epoch for share;
    if not found then
        raise 'a migration or an erasure changed what is stored' using constraint = 'protobase_stale';
    end if;
end $$;

-- Call before reading the log's head in order to add to it. The lease alone does not keep two
-- dispatchers apart: one whose lease was superseded may still be in a statement.
create or replace function {changes}.lock_numbering() returns void
language plpgsql as $$
begin
    perform pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('protobase'), '{changes}.log'::regclass::oid::integer);
end $$;

-- The last sequence given out; call it before numbering anything. In a new incarnation the log may
-- lack changes that were delivered, so the sequence jumps to the clock's microseconds: numbering
-- is slower than the clock, and never gets ahead of it. An empty segment covers what is passed over.
create or replace function {changes}.resume_numbering() returns bigint
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    head bigint;
    target bigint;
    is_rewound boolean;
begin
    perform {changes}.lock_numbering();
    update {changes}.protobase_changes set incarnation = {changes}.incarnation()
    where incarnation is distinct from {changes}.incarnation();
    is_rewound := found;
    select coalesce((select max(last) from {changes}.log), 0), (select max(cursor) from {changes}.subscriptions)
    into head, target;
    -- A cursor is past the head when the log was emptied by hand, or left out of a dump.
    if not (is_rewound or coalesce(target, 0) > head) then
        return head;
    end if;
    target := greatest(head + 1, target, extract(epoch from clock_timestamp()) * 1000000);
    insert into {changes}.log (first, last, entries) values (head + 1, target, '');
    delete from {changes}.jumps where upper(skipped) > head + 1;
    insert into {changes}.jumps values (int8range(head, target, '(]'));
    return target;
end $$;

-- How many changes were numbered after one sequence, up to and including another.
create or replace function {changes}.count_between(after bigint, through bigint) returns bigint
language sql stable as $$
    select greatest(through - after - coalesce(sum(least(upper(skipped) - 1, through) - greatest(lower(skipped) - 1, after)), 0), 0)::bigint
    from {changes}.jumps
    where upper(skipped) - 1 > after and lower(skipped) <= through
$$;
