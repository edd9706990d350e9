-- A JSON object without some members. `json`, unlike `jsonb`, keeps the other values byte for byte.
create or replace function {changes}.without(object text, members text[]) returns text
language sql immutable strict set search_path = pg_catalog, pg_temp as $$
    select '{' || coalesce(string_agg(to_json(key)::text || ':' || value::text, ',' order by place), '') || '}'
    from json_each(object::json) with ordinality m (key, value, place)
    where key <> all (members)
$$;

-- Whether an image got its tenant from one of these columns, and not from today's tenant column.
create or replace function {changes}.is_tenant_among(tenant text, image text, columns text[], tenant_columns text[])
returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select coalesce(bool_or(key = any (columns)) and not bool_or(key = any (tenant_columns)), false)
    from json_each_text(image::json)
    where tenant is not null and value = tenant
$$;

-- A log entry, or the payload of a delivery job, without these columns' values.
create or replace function {changes}.scrubbed(entry text, columns text[], tenant boolean, tenant_columns text[])
returns text
language plpgsql immutable strict set search_path = pg_catalog, pg_temp as $$
begin
    return (
        select '{' || string_agg(to_json(key)::text || ':' || case
            when json_typeof(value) <> 'object' then value::text
            when key in ('before', 'after') then {changes}.without(value::text, columns)
            when key = 'change' then {changes}.scrubbed(value::text, columns, tenant, tenant_columns)
            else value::text end, ',' order by place) || '}'
        from json_each(entry::json) with ordinality m (key, value, place)
        where case when key <> 'tenant' then true else not (tenant or {changes}.is_tenant_among(value #>> '{}',
            coalesce(entry::json ->> 'after', entry::json ->> 'before'), columns, tenant_columns)) end);
end $$;

-- An outbox row's digests, with one for each value that leaves its image, so that `changed` stays exact.
create or replace function {changes}.with_digests(digests text, image text, columns text[], salt text) returns text
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select coalesce((coalesce(digests, '{}')::jsonb || jsonb_object_agg(
        key, encode(sha256(convert_to(salt || key || '=' || value::text, 'SQL_ASCII')), 'base64')))::text, digests)
    from json_each(image::json)
    where key = any (columns)
$$;

-- Removes the stored values of every column that has become sensitive.
create or replace function {changes}.scrub() returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    r record;
    salt text := gen_random_uuid();
    mark text;
    notice constant text := 'removed, because a field became sensitive';
begin
    perform {changes}.fence();
    -- The table's changes are stored under its other names too.
    update {changes}.resources former
    set unscrubbed = array(select distinct unnest(former.unscrubbed || heir.unscrubbed)),
        unscrubbed_tenant = former.unscrubbed_tenant or (former.descriptor ->> 'tenant' = any (heir.unscrubbed)) is true
    from {changes}.resources heir
    where heir.origin = former.origin and heir.captured and not former.captured and heir.unscrubbed <> '{}';

    for r in
        select name, unscrubbed as columns, unscrubbed_tenant as tenant,
            array(select jsonb_array_elements_text((field -> 'was') || (field -> 'column'))
                from jsonb_array_elements(descriptor -> 'fields') field
                where field ->> 'column' = descriptor ->> 'tenant') as tenant_columns,
            array(select to_json(c)::text || ':' from unnest(unscrubbed) c) as labels
        from {changes}.resources where unscrubbed <> '{}'
    loop
        mark := '"resource":' || to_json(r.name)::text;

        update {changes}.outbox o
        set old = {changes}.without(o.old, r.columns),
            new = {changes}.without(o.new, r.columns),
            old_digests = {changes}.with_digests(o.old_digests, o.old, r.columns, concat(salt, o.transaction, o.key)),
            new_digests = {changes}.with_digests(coalesce(o.new_digests, case when o.op = 'UPDATE' then o.old_digests end),
                o.new, r.columns, concat(salt, o.transaction, o.key))
        where o.resource = r.name
            and exists (select from unnest(r.labels) label where strpos(concat(o.old, o.new), label) > 0);

        update {changes}.history h
        set before = {changes}.without(h.before, r.columns),
            after = {changes}.without(h.after, r.columns),
            tenant = case when not (r.tenant or {changes}.is_tenant_among(
                h.tenant, coalesce(h.after, h.before), r.columns, r.tenant_columns)) then h.tenant end,
            former_tenant = case when not (r.tenant or {changes}.is_tenant_among(
                h.former_tenant, h.before, r.columns, r.tenant_columns)) then h.former_tenant end
        where h.resource = r.name
            and exists (select from unnest(r.labels) label where strpos(concat(h.before, h.after), label) > 0);

        update {changes}.log l
        set entries = (
            select string_agg(case
                when strpos(line, mark) = 0 then line
                when line::json ->> 'resource' <> r.name then line
                else {changes}.scrubbed(line, r.columns, r.tenant, r.tenant_columns) end, chr(10) order by place)
            from string_to_table(l.entries, chr(10)) with ordinality s (line, place))
        where strpos(l.entries, mark) > 0
            and exists (select from unnest(r.labels) label where strpos(l.entries, label) > 0);

        -- A handler's error may quote the record.
        update {jobs}.jobs j
        set payload = {changes}.scrubbed(j.payload, r.columns, r.tenant, r.tenant_columns),
            last_error = case when j.last_error is not null then notice end, redacted = true
        where case when j.subscription is not null and strpos(j.payload, '"resource"') > 0
            then j.payload::json -> 'change' ->> 'resource' = r.name end;

        update {changes}.subscriptions set last_error = notice
        where last_error is not null and exists (
            select from string_to_table(pattern, ', ') one where one = '*' or starts_with(one, r.name || '.'));

        update {changes}.resources set unscrubbed = '{}', unscrubbed_tenant = false where name = r.name;
    end loop;
end $$;
