-- A table's column names by number, with null for a dropped one. Unlike a query of pg_attribute,
-- this is current in a transaction whose snapshot is older than the last ALTER TABLE.
create or replace function {changes}.column_names(relation oid) returns text[]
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
create or replace function {changes}.readable_columns(relation oid)
returns table (attnum integer, name text, declared jsonb, type oid, value text)
language sql stable set search_path = pg_catalog, pg_temp set jit = off as $$
    select c.attnum::integer, n.name, c.declared::jsonb,
        (select atttypid from pg_attribute a where a.attrelid = relation and a.attnum = c.attnum),
        format('coalesce(to_json(r.%I%s)::text, ''null'')',
            n.name, case when not c.as_text then '' when c."array" then '::text[]' else '::text' end)
    from (
{columns}
    ) c
    join unnest({changes}.column_names(relation)) with ordinality n (name, attnum) using (attnum)
    where n.name is not null
$$;

-- The table's `relation` and its column `names`, as a migration last found them for a capture with
-- these sensitive columns.
create or replace function {changes}.noted_columns(capture jsonb) returns jsonb
language sql stable set search_path = pg_catalog, pg_temp as $$
    select r.noted_columns -> jsonb_path_query_array($1, '$.sensitive[*].name')::text
    from {changes}.resources r where r.name = $1 ->> 'resource'
$$;

-- The visible columns of a capture whose name now means what was a sensitive column.
create or replace function {changes}.misnamed_columns(relation oid, capture jsonb) returns text[]
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    noted jsonb := {changes}.noted_columns(capture);
    earlier text[] := array(select jsonb_array_elements_text(noted -> 'names'));
    names text[] := {changes}.column_names(relation);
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
create or replace function {changes}.check_secrecy(relation regclass, resource text) returns boolean
language plpgsql immutable set search_path = pg_catalog, pg_temp as $$
declare
    misnamed text[] := (select {changes}.misnamed_columns(check_secrecy.relation, r.capture)
        from {changes}.resources r where r.name = resource);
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
create or replace function {changes}.former_label(label text, type oid, known text[]) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select coalesce(case when cardinality(lost) = cardinality(new) then lost[array_position(new, label)] end, label)
    from (select array(select enumlabel::text from pg_enum where enumtypid = type order by enumsortorder)) e (labels),
        lateral (select array(select l from unnest(known) l where l <> all (labels)),
            array(select l from unnest(labels) l where l <> all (known))) d (lost, new)
$$;

-- A key's value in the form that it had before its column was retyped, so that the record keeps its
-- key until a migration. It casts nothing, since that could fail the write.
create or replace function {changes}.as_filed(value text, type oid, filed jsonb) returns text
language sql stable set search_path = pg_catalog, pg_temp as $$
    select coalesce(case
        when (filed -> 'array')::boolean then null
        when filed ->> 'base' in ('int2', 'int4', 'int8')
            then substring(value::json #>> '{}' from '^(-?(?:0|[1-9][0-9]*))(?:[.]0+)?$')
        when filed ->> 'base' in ('text', 'varchar') then to_json(value::json #>> '{}')::text
        when filed ->> 'base' = 'enum' then to_json({changes}.former_label(
            value::json #>> '{}', type, array(select jsonb_array_elements_text(filed -> 'labels'))))::text
    end, value)
$$;
