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
