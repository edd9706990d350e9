-- Keys are stored as text, but PostgreSQL can hold two spellings equal: citext, a collation that
-- ignores case, 1.0 and 1.00. Only the key's own types can tell.

-- An expression that reads the stored key `k` as a row of those types. Null if the resource's equal
-- keys are always spelt alike. Its comments name all else that the row's hash depends on. An enum
-- is read as text, since it hashes by its labels' oids, which a restore changes.
create or replace function {changes}.key_reader(resource text) returns text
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
    from {changes}.resources r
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
create or replace function {changes}.for_each_key(expression text, keys text[], given text) returns bigint[]
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    results bigint[];
    half integer := cardinality(keys) / 2;
begin
    execute format('select array(select %s from unnest($1) k)', expression) into results using keys, given;
    return results;
exception
    when data_exception or integrity_constraint_violation then
        return case half when 0 then '{null}' else {changes}.for_each_key(expression, keys[:half], given)
            || {changes}.for_each_key(expression, keys[half + 1:], given) end;
    when undefined_object or undefined_function or invalid_schema_name then
        return array_fill(null::bigint, array[cardinality(keys)]);
end $$;

-- The hash of each key, where its resource needs one. Null if none does. A worker's role may have
-- no right to the schemas of the types.
create or replace function {changes}.key_hashes(resources text[], keys text[]) returns bigint[]
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    hashed text[] := array(select name from {changes}.resources where hashed_key is not null);
begin
    if hashed = '{}' or not hashed && resources then
        return null;
    end if;
    return array(
        select hash from (
            select array_agg(place order by place) as places, case when resource = any (hashed) then {changes}.for_each_key(
                format('hash_record_extended(%s, 0)', coalesce({changes}.key_reader(resource), 'null')),
                array_agg(key order by place), null) end as hashes
            from unnest(resources, keys) with ordinality given (resource, key, place)
            group by resource) each_resource,
            unnest(places, hashes) computed (place, hash)
        order by place);
end $$;

-- Those of the candidates that are the same record as `key`.
create or replace function {changes}.equal_keys(resource text, key text, candidates text[]) returns text[]
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select array(
        select distinct candidate
        from {changes}.key_reader(resource) reader, unnest(candidates, case when reader is not null then {changes}.for_each_key(
            format('record_eq(%1$s, (select %1$s from (select $2) given (k)))::integer::bigint', reader), candidates, key) end)
            compared (candidate, is_equal)
        where candidate = key or is_equal = 1)
$$;

-- The spellings that history may have a record under, the given one included.
create or replace function {changes}.spellings(resource text, key text) returns text[]
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    reader text := {changes}.key_reader(resource);
    hash bigint;
begin
    if reader is null then
        return array[key];
    end if;
    if exists (select from {changes}.resources r where r.name = resource and r.hashed_key = to_jsonb(reader)) then
        hash := ({changes}.key_hashes(array[resource], array[key]))[1];
    end if;
    return {changes}.equal_keys(resource, key, key || case
        when hash is null then array(select distinct h.key from {changes}.history h where h.resource = resource)
        else array(select distinct h.key from {changes}.history h where h.key_hash = hash and h.resource || '' = resource) end);
end $$;

-- Brings the hashes in history up to date with the keys' types. Until then, `spellings` reads all of
-- a resource's history.
create or replace function {changes}.hash_keys() returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    stale record;
    chunk record;
begin
    for stale in
        select name, reader from {changes}.resources, {changes}.key_reader(name) reader
        where hashed_key is distinct from to_jsonb(reader)
    loop
        perform {changes}.fence();
        update {changes}.resources set hashed_key = to_jsonb(stale.reader) where name = stale.name;
        continue when stale.reader is null;
        for chunk in
            select array_agg(address) as addresses, array_agg(resource) as resources, array_agg(key) as keys
            from (select ctid as address, resource, key, row_number() over () / 10000 as part
                  from {changes}.history where resource = stale.name) h
            group by part
        loop
            update {changes}.history h set key_hash = computed.hash
            from unnest(chunk.addresses, {changes}.key_hashes(chunk.resources, chunk.keys)) computed (address, hash)
            where h.ctid = computed.address and h.ctid = any (chunk.addresses);
        end loop;
    end loop;
end $$;
