-- The outbox rows that a snapshot did not show. Starting there skips the dead index entries that an
-- old transaction keeps vacuum from removing.
create or replace function {changes}.undrained(drained pg_snapshot)
returns table ("row" tid, id bigint, transaction xid8, created_at timestamptz, key text, size integer)
language sql stable as $$
    select o.ctid, o.id, o.transaction, o.created_at, o.key,
           200 + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
    from {changes}.outbox o where o.transaction >= pg_snapshot_xmax(drained)
    union all
    select o.ctid, o.id, o.transaction, o.created_at, o.key,
           200 + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
    from {changes}.outbox o where o.transaction = any (array(select pg_snapshot_xip(drained)))
$$;

-- What there is to dispatch. A small backlog comes back as `rows`; a large one, if `may_plan`, is cut into `parts`,
-- each of the batch at the same place in `batches`. Then all that `snapshot` shows is drained.
create or replace function {changes}.pending(
    lease_token bigint, drained pg_snapshot, batch_bytes integer, may_plan boolean,
    out snapshot text, out rows tid[], out id_sum bigint, out parts bigint[], out batches bigint[]
) language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set work_mem = '64MB' as $$
declare
    bytes bigint;
begin
    if drained is null or not exists (select from {changes}.batches where lease = lease_token and part = -1) then
        perform {jobs}.hold(lease_token);
        delete from {changes}.batches;
        insert into {changes}.batches values (lease_token, -1, -1, 0, '{}');
        drained := '1:1:';
    end if;

    select pg_current_snapshot(), coalesce(array_agg(u.row), '{}'), coalesce(sum(u.id & 4294967295), 0),
           coalesce(sum(u.size), 0)
    into snapshot, rows, id_sum, bytes
    from (select * from {changes}.undrained(drained) limit batch_bytes / 200 + 1) u;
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
    delete from {changes}.batches where lease = lease_token and part >= 0;
    with grouped as (
        select u.row, u.id, u.size,
               max(u.id) over (partition by hashtext(u.key), u.transaction, u.created_at) as last
        from {changes}.undrained(drained) u
    ), placed as (
        select g.row, g.id,
               sum(g.size) over (order by g.last) / batch_bytes as batch,
               sum(g.size) over (order by g.last, g.id rows unbounded preceding) / batch_bytes as slot
        from grouped g
    ), planned as (
        insert into {changes}.batches (lease, part, batch, id_sum, rows)
        select lease_token, p.batch + p.slot, p.batch, sum(p.id & 4294967295), array_agg(p.row)
        from placed p group by p.batch, p.slot
        returning part, batch
    )
    select pg_current_snapshot(), coalesce(array_agg(part order by part), '{}'),
           coalesce(array_agg(batch order by part), '{}')
    into snapshot, parts, batches from planned;
end $$;

-- Moves a batch from the outbox to the log and to history: all of it, or nothing.
create or replace function {changes}.append(
    lease_token bigint, seen_incarnation bigint, seen_epoch bigint, rows tid[], id_sum bigint,
    firsts bigint[], lasts bigint[], segments text[],
    sequences bigint[] = null, transactions bigint[] = null, starts timestamptz[] = null,
    writes timestamptz[] = null, resources text[] = null, operations text[] = null, keys text[] = null,
    befores text[] = null, afters text[] = null, changes text[] = null, actor_ids text[] = null,
    roles text[] = null, database_roles text[] = null, tenants text[] = null, former_tenants text[] = null,
    write_ids bigint[] = null
) returns void
language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    whole boolean;
begin
    perform {jobs}.hold(lease_token), {changes}.hold_epoch(seen_incarnation, seen_epoch);
    -- Events go out as soon as this returns, and their ids must survive a crash.
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'local', true);
    end if;
    with gone as (delete from {changes}.outbox where ctid = any (rows) returning id)
    select count(*) = cardinality(rows) and sum(id & 4294967295) = id_sum into whole from gone;
    if whole is not true
        or firsts[1] <> coalesce((select max(last) from {changes}.log), 0) + 1 then
        raise 'the outbox or the log changed under the dispatcher' using constraint = 'protobase_stale';
    end if;
    insert into {changes}.log (first, last, entries) select * from unnest(firsts, lasts, segments);
    if sequences is not null then
        -- In the select list the arrays are walked in step, without being stored first.
        insert into {changes}.history (sequence, transaction, started_at, written_at, resource, operation, key,
                                       before, after, changed, actor_id, actor_roles, database_role, tenant,
                                       former_tenant, write_id, key_hash)
        select unnest(sequences), unnest(transactions), unnest(starts), unnest(writes), unnest(resources),
               unnest(operations), unnest(keys), unnest(befores), unnest(afters), unnest(changes),
               unnest(actor_ids), unnest(roles), unnest(database_roles), unnest(tenants), unnest(former_tenants),
               unnest(write_ids), unnest({changes}.key_hashes(resources, keys));
    end if;
end $$;
