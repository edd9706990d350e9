-- The dispatcher's functions turn sequential scans off: the outbox goes from empty to huge and back
-- faster than statistics follow. None of them handles more than a batch's worth of rows.

-- The outbox, with roughly the bytes of each row. `octet_length` does not decompress.
create or replace function {changes}.sized_outbox()
returns table (
    "row" tid, id bigint, transaction xid8, created_at timestamptz, resource text, key text, size bigint)
language sql stable as $$
    select o.ctid, o.id, o.transaction, o.created_at, o.resource, o.key,
           200::bigint + octet_length(o.key) + coalesce(octet_length(o.old), 0) + coalesce(octet_length(o.new), 0)
               + coalesce(octet_length(o.old_digests), 0) + coalesce(octet_length(o.new_digests), 0)
               + coalesce(octet_length(o.actor), 0) + coalesce(octet_length(o.metadata), 0)
               + coalesce(octet_length(o.audience), 0) + coalesce(cardinality(o.changed), 0) * 64
    from {changes}.outbox o
$$;

-- The rows of the transactions that ended between two snapshots. That passes over open transactions,
-- and over the dead index entries that an old one keeps vacuum from removing.
create or replace function {changes}.undrained(drained pg_snapshot, current pg_snapshot)
returns table ("row" tid, id bigint, size bigint)
language sql stable as $$
    select o.row, o.id, o.size from {changes}.sized_outbox() o
    where o.transaction >= pg_snapshot_xmax(drained) and o.transaction < pg_snapshot_xmax(current)
    union all
    select o.row, o.id, o.size from {changes}.sized_outbox() o
    where o.transaction = any (array(select x from pg_snapshot_xip(drained) x where pg_visible_in_snapshot(x, current)))
$$;

-- Whether one server gave out all the outbox's transaction ids. A restored row has another's.
create or replace function {changes}.outbox_is_local() returns boolean
language sql stable as $$
    select coalesce(bool_and(xmin = written_by::xid and tableoid = written_to), false) from {changes}.outbox_origin
$$;

-- Call it once all the rows of some snapshot are dispatched: any others were written here.
create or replace function {changes}.mark_outbox_local(lease_token bigint, seen_incarnation bigint) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform {jobs}.hold(lease_token), {changes}.check_incarnation(seen_incarnation);
    delete from {changes}.outbox_origin;
    insert into {changes}.outbox_origin values (pg_current_xact_id(), '{changes}.outbox_origin'::regclass);
end $$;

-- Fails if transaction ids may have been given out again since this dispatcher first looked.
create or replace function {changes}.check_outbox_reader(lease_token bigint) returns void
language plpgsql as $$
begin
    if not exists (select from {changes}.outbox_reader where lease = lease_token) then
        raise 'the server crashed, or another worker took over' using constraint = 'protobase_stale';
    end if;
end $$;

-- What `snapshot` shows and `drained` did not: as `rows` if that is one batch, or else null.
-- `most_writers` is how many transactions can be open at once.
create or replace function {changes}.pending(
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
        perform {jobs}.hold(lease_token);
        delete from {changes}.outbox_reader;
        insert into {changes}.outbox_reader values (lease_token);
        is_local := {changes}.outbox_is_local()
            and not exists (select from {changes}.outbox where transaction >= pg_snapshot_xmax(pg_current_snapshot()));
        drained := '1:1:';
        everything := '9223372036854775807:9223372036854775807:';
    else
        perform {changes}.check_outbox_reader(lease_token);
    end if;

    select pg_current_snapshot(), coalesce(array_agg(u.row), '{}'), coalesce(sum(u.id & 4294967295), 0),
           coalesce(sum(u.size), 0)
    into snapshot, rows, id_sum, bytes
    from (select * from {changes}.undrained(drained, coalesce(everything, pg_current_snapshot())) limit most_rows) u;
    if bytes > batch_bytes then
        rows := null;
        most_writers := current_setting('max_connections')::integer + current_setting('max_worker_processes')::integer
            + current_setting('max_prepared_transactions')::integer;
    end if;
end $$;

-- The first transactions that lie strictly between one of `lows` and its match in `highs`, each with
-- its last outbox id. Fewer than `wanted` means all. A step reads many small transactions, or skips
-- to the end of a large one.
create or replace function {changes}.outbox_transactions(
    lease_token bigint, lows xid8[], highs xid8[], wanted integer, out transactions xid8[], out last_ids bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set enable_hashagg = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    low xid8;
    high xid8;
    step record;
begin
    perform {changes}.check_outbox_reader(lease_token);
    transactions := '{}';
    last_ids := '{}';
    for low, high in select * from unnest(lows, highs) loop
        loop
            select array_agg(t.transaction) as transactions, array_agg(t.last_id) as last_ids into step
            from (
                select o.transaction, max(o.id) as last_id
                from (select transaction, id from {changes}.outbox where transaction > low and transaction < high
                      order by transaction, id limit 64) o
                group by o.transaction order by o.transaction) t;
            exit when step.transactions is null;
            transactions := transactions || step.transactions;
            last_ids := last_ids || step.last_ids;
            low := transactions[cardinality(transactions)];
            last_ids[cardinality(last_ids)] := (
                select id from {changes}.outbox where transaction = low order by id desc limit 1);
            if cardinality(transactions) >= wanted then
                return;
            end if;
        end loop;
    end loop;
end $$;

-- The first rows of these transactions, in that order. `places` counts the transactions from 1.
create or replace function {changes}.outbox_rows(
    lease_token bigint, transactions xid8[], most_rows integer,
    out places bigint[], out rows tid[], out ids bigint[], out sizes bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    perform {changes}.check_outbox_reader(lease_token);
    select coalesce(array_agg(r.place), '{}'), coalesce(array_agg(r.row), '{}'), coalesce(array_agg(r.id), '{}'),
           coalesce(array_agg(r.size), '{}')
    into places, rows, ids, sizes
    from (
        -- `offset 0` keeps this a loop over the transactions, in their order.
        select t.place, o.* from unnest(transactions) with ordinality t (transaction, place),
            lateral (select s.row, s.id, s.size from {changes}.sized_outbox() s
                     where s.transaction = t.transaction offset 0) o
        limit most_rows) r;
end $$;

-- The next rows by transaction and id, each with a hash of its record. `through` is the last
-- transaction to read, or null for the highest there is; that comes back as `last_transaction`.
create or replace function {changes}.outbox_records(
    lease_token bigint, after_transaction xid8, after_id bigint, through xid8, most_rows integer,
    out last_transaction xid8, out transactions xid8[], out starts timestamptz[], out records integer[],
    out rows tid[], out ids bigint[], out sizes bigint[]
) language plpgsql stable
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    perform {changes}.check_outbox_reader(lease_token);
    last_transaction := coalesce(
        through, (select transaction from {changes}.outbox order by transaction desc limit 1), after_transaction);
    select coalesce(array_agg(o.transaction), '{}'), coalesce(array_agg(o.created_at), '{}'),
           coalesce(array_agg(hashtext(o.key) # hashtext(o.resource)), '{}'), coalesce(array_agg(o.row), '{}'),
           coalesce(array_agg(o.id), '{}'), coalesce(array_agg(o.size), '{}')
    into transactions, starts, records, rows, ids, sizes
    from (select * from {changes}.sized_outbox() s
          where (s.transaction, s.id) > (after_transaction, after_id) and s.transaction <= last_transaction
          order by s.transaction, s.id limit most_rows) o;
end $$;

-- Moves a batch from the outbox to the log and to history: all of it, or nothing.
-- A statement's arguments can hold 1 GB together, so the images of a large change come only once, in
-- its segment. `before_at` and `after_at` then say where: at which byte from 1, and for how many.
create or replace function {changes}.append(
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
    perform {jobs}.hold(lease_token), {changes}.hold_epoch(seen_incarnation, seen_epoch),
        set_config('idle_in_transaction_session_timeout', '5s', true);
    -- Events go out as soon as this returns, and their ids must survive a crash.
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'local', true);
    end if;
    with gone as (delete from {changes}.outbox where ctid = any (rows) returning id)
    select count(*) = cardinality(rows) and sum(id & 4294967295) = id_sum into whole from gone;
    perform {changes}.lock_numbering();
    if whole is not true
        or firsts[1] <> coalesce((select max(last) from {changes}.log), 0) + 1 then
        raise 'the outbox or the log changed under the dispatcher' using constraint = 'protobase_stale';
    end if;
    -- In the select list the arrays are walked in step, without being stored in a temporary file first.
    insert into {changes}.log (first, last, writes, entries)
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
        insert into {changes}.history (sequence, transaction, started_at, written_at, resource, operation, key,
                                       before, after, changed, actor_id, actor_roles, database_role, tenant,
                                       former_tenant, write_id, key_hash)
        select unnest(sequences), unnest(transactions), unnest(starts), unnest(writes), unnest(resources),
               unnest(operations), unnest(keys), unnest(befores), unnest(afters), unnest(changes),
               unnest(actor_ids), unnest(roles), unnest(database_roles), unnest(tenants), unnest(former_tenants),
               unnest(write_ids), unnest({changes}.key_hashes(resources, keys));
    end if;
end $$;
