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

-- A descriptor in which each field says when it last changed what it can hold. Gaining a label
-- does not count: an earlier build must wait for a later one to read it.
create or replace function {changes}.with_alteration_times(given jsonb, capture jsonb) returns jsonb
language sql set search_path = pg_catalog, pg_temp as $$
    with fields as (
        select v.is_given, f.field, f.place, c.labels, jsonb_build_array(
            f.field - array['name', 'column', 'was', 'altered_at', 'optional'], c.declared) as form
        from (
            select true, given, capture
            union all
            select false, r.descriptor, r.capture from {changes}.resources r where r.name = given ->> 'name'
        ) v (is_given, descriptor, capture)
        cross join jsonb_array_elements(v.descriptor -> 'fields') with ordinality f (field, place)
        left join jsonb_to_recordset(v.capture -> 'visible') c (name text, declared jsonb, labels jsonb)
            on c.name = f.field ->> 'column'
    )
    select jsonb_set(given, '{fields}', jsonb_agg(g.field || jsonb_build_object('altered_at', coalesce(
        (select min((k.field -> 'altered_at')::bigint) from fields k
        where not k.is_given and ((g.field -> 'was') || (g.field -> 'column')) ? (k.field ->> 'column')
            and k.form = g.form and (g.labels @> k.labels) is not false),
        (extract(epoch from clock_timestamp()) * 1000000)::bigint)) order by g.place))
    from fields g where g.is_given
$$;

-- Refuses to give a resource new triggers where that would leave a table uncaptured by accident, or
-- reveal a sensitive column. `by_search_path` says that its model names no schema. Otherwise it makes
-- register() note the columns anew, which undoing a migration must not: the table is then not yet
-- as the earlier triggers expect it.
create or replace function {changes}.admit(
    resource text, handler text, schema text, "table" text, by_search_path boolean, visible text[], sensitive text[]
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    relation oid := to_regclass(format('%I.%I', schema, "table"));
    capture jsonb := (select r.capture from {changes}.resources r where r.name = resource and r.captured);
    captured regclass := (select t.tgrelid from pg_trigger t
        where t.tgfoid = to_regprocedure(format('{changes}.%I()', handler)) and t.tgparentid = 0 and t.tgtype & 32 = 0 limit 1);
begin
    if relation is null then
        raise undefined_table using message = format(
            'this migration was written for %I.%I, which this database does not have%s: a migration names its '
            'table''s schema, so give the table that name, or write the migration against a database like this one',
            schema, "table", (select ' (it has ' || string_agg(c.oid::regclass::text, ', ') || ')'
                from pg_class c where c.relname = "table" and c.relkind in ('r', 'p')));
    elsif captured <> relation and by_search_path and capture ->> 'table' = "table"
        and captured = to_regclass(quote_ident(capture ->> 'schema') || '.' || quote_ident("table"))
    then
        raise object_not_in_prerequisite_state using message = format(
            '%s would lose its triggers to %s, for which this migration was written under another search_path: '
            'a resource has one table in a database', captured, relation::regclass);
    elsif captured = relation and {changes}.misnamed_columns(relation, capture) && visible then
        perform {changes}.check_secrecy(relation, resource);
    end if;
    update {changes}.resources r set noted_columns = r.noted_columns - to_jsonb(sensitive)::text where r.name = resource;
end $$;

-- Stores a resource's row. What needs scrubbing, or filing under a new key, is decided here, by what
-- this database has stored.
create or replace function {changes}.register(
    descriptor jsonb, capture jsonb, fingerprint text, functions text[], continues text) returns void
language sql set search_path = pg_catalog, pg_temp as $$
    select {changes}.refile({changes}.origin_for(descriptor ->> 'name', continues, capture),
        {changes}.with_known_names(descriptor), capture, last => true)
    where functions <> '{}';

    insert into {changes}.resources as r (name, origin, descriptor, captured, capture, fingerprint, seal, former_keys, noted_columns)
    select descriptor ->> 'name', o.origin,
        {changes}.with_alteration_times({changes}.with_known_names(descriptor), capture),
        functions <> '{}', capture, fingerprint, {changes}.seal(functions),
        (select coalesce(jsonb_agg(distinct key), '[]')
        from {changes}.resources other, jsonb_array_elements(other.former_keys) key where other.origin = o.origin),
        jsonb_build_object(jsonb_path_query_array(capture, '$.sensitive[*].name')::text,
            jsonb_build_object('relation', t.oid::oid, 'names', {changes}.column_names(t.oid)))
    from to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table')) t (oid),
        {changes}.origin_for(descriptor ->> 'name', continues, capture) o (origin)
    on conflict (name) do update
    set descriptor = excluded.descriptor, captured = excluded.captured, capture = excluded.capture,
        origin = case when excluded.captured then excluded.origin else r.origin end,
        fingerprint = excluded.fingerprint, seal = excluded.seal,
        former_keys = case when excluded.captured and excluded.origin = r.origin then excluded.former_keys else r.former_keys end,
        noted_columns = excluded.noted_columns || r.noted_columns,
        (unscrubbed, unscrubbed_tenant) = (
            select coalesce(array_agg(distinct hidden), '{}'),
                coalesce(bool_or(r.unscrubbed_tenant or hidden = r.descriptor ->> 'tenant'), false)
            from jsonb_array_elements(excluded.descriptor -> 'fields') field,
                jsonb_array_elements_text((field -> 'was') || (field -> 'column')) hidden
            where (field -> 'sensitive')::boolean and (hidden = any (r.unscrubbed) or not exists (
                select from jsonb_array_elements(r.descriptor -> 'fields') known
                where (known -> 'sensitive')::boolean and ((known -> 'was') || (known -> 'column')) ? hidden)))
$$;
