-- Fences off the workers and waits until nobody is writing these tables. A queued lock holds up
-- every later writer, so each try is short, and shorter than it takes a deadlock to abort anyone.
create or replace function {changes}.pause_writers(variadic tables text[]) returns void
language plpgsql set search_path = pg_catalog, pg_temp set lock_timeout = '400ms' as $$
declare
    deadline timestamptz := clock_timestamp() + coalesce(nullif(
        current_setting((parse_ident('{changes}'))[1] || '.lock_timeout', true), ''), '15s')::interval;
    busy text;
begin
    loop
        begin
            busy := '{changes}.protobase_changes';
            perform {changes}.fence();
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
create or replace function {changes}.drop_triggers(handler text, relation regclass, kept text[]) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    stale record;
begin
    for stale in
        select tgname, tgrelid::regclass as place from pg_trigger
        where tgfoid = to_regprocedure(format('{changes}.%I()', handler)) and tgparentid = 0 and not (
            tgname = any (kept) and (tgrelid = relation
                or tgtype & 32 <> 0 and relation in (select pg_partition_ancestors(tgrelid))))
    loop
        execute format('drop trigger %I on %s', stale.tgname, stale.place);
    end loop;
end $$;

-- Gives every partition of a captured table its TRUNCATE trigger. Call it after adding partitions.
create or replace function {changes}.cover_partitions() returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    bare record;
begin
    for bare in
        select distinct t.tgname, t.tgfoid::regprocedure as handler, t.tgenabled, tree.relid
        from pg_trigger t
        join pg_proc p on p.oid = t.tgfoid and p.pronamespace = '{changes}'::regnamespace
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
create or replace function {changes}.seal(names text[]) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select string_agg(f.seal, '' order by f.seal collate "C") from (
{seals}
    ) f
    where case when names is null then not f.generated else f.generated and f.name = any (names) end
$$;

-- A descriptor with the further names that this database has stored its fields under. A migration
-- knows only those of the database that it was written on, which may never have undone a rename.
create or replace function {changes}.with_known_names(given jsonb) returns jsonb
language sql stable set search_path = pg_catalog, pg_temp as $$
    select jsonb_set(given, '{fields}', jsonb_agg(jsonb_set(field, '{was}', (field -> 'was') || to_jsonb(array(
        select distinct former
        from {changes}.resources r, jsonb_array_elements(r.descriptor -> 'fields') known,
            jsonb_array_elements_text(known -> 'was') former
        where r.name = given ->> 'name' and ((field -> 'was') || (field -> 'column')) ? (known ->> 'column')
            and not (field -> 'was') ? former
            and not given -> 'fields' @> jsonb_build_array(jsonb_build_object('column', former))
    ))) order by place))
    from jsonb_array_elements(given -> 'fields') with ordinality f (field, place)
$$;

-- The origin for a resource that is being given triggers: its own while it has some, or else that of
-- the resource which it continues. A retired name that another table takes begins a new one.
create or replace function {changes}.origin_for(resource text, continues text, capture jsonb) returns text
language sql set search_path = pg_catalog, pg_temp as $$
    with known as (
        select r.name, r.origin, r.captured, r.capture -> 'schema' = origin_for.capture -> 'schema'
            and r.capture -> 'table' = origin_for.capture -> 'table' as here
        from {changes}.resources r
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
create or replace function {changes}.register(
    descriptor jsonb, capture jsonb, fingerprint text, functions text[], continues text) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    insert into {changes}.resources as r
        (name, origin, descriptor, captured, capture, fingerprint, seal, relation, sensitive_places)
    select descriptor ->> 'name', {changes}.origin_for(descriptor ->> 'name', continues, capture),
        {changes}.with_known_names(descriptor), functions <> '{}', capture, fingerprint, {changes}.seal(functions),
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
