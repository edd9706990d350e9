-- Reading keys out of stored changes. A "part" describes a key's column: it is the column as a
-- capture lists it, with `names` for all that the column was called and `renamed` for its labels.

create or replace function {changes}.key_parts(descriptor jsonb, columns jsonb) returns jsonb
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select jsonb_agg(c || jsonb_build_object(
        'names', jsonb_build_array(c -> 'name') || coalesce(field -> 'was', '[]'),
        'default', field -> 'default',
        -- The code may only guess at the case of a label.
        'renamed', (
            select coalesce(jsonb_object_agg(earlier, (
                select label from jsonb_array_elements_text(c -> 'labels') label
                where lower(translate(label, '_- ', '')) = lower(translate(later, '_- ', ''))
                order by label = later desc limit 1)), '{}')
            from jsonb_each_text(field -> 'earlier_labels') l (earlier, later)
            where not c -> 'labels' ? earlier)) order by place)
    from jsonb_array_elements(columns) with ordinality k (c, place)
    left join jsonb_array_elements(descriptor -> 'fields') f (field) on field -> 'column' = c -> 'name'
$$;

-- Whether two parts are one column, whatever its type.
create or replace function {changes}.is_same_column(one jsonb, other jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select one -> 'names' ? (other ->> 'name') or other -> 'names' ? (one ->> 'name')
$$;

-- Whether each value of a part is still written the same way.
create or replace function {changes}.is_same_form(earlier jsonb, later jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select count(distinct jsonb_build_array(part -> 'array', part -> 'modifiers', case
            when part ->> 'base' in ('int2', 'int4', 'int8') then 'int8'
            when part ->> 'base' = 'varchar' then 'text'
            else coalesce(part ->> 'base', part ->> 'declared') end)) = 1
        and coalesce((later -> 'labels') @> (earlier -> 'labels'), (earlier -> 'renamed') @> (later -> 'renamed'))
    from unnest(array[earlier, later]) part
$$;

create or replace function {changes}.is_same_key(earlier jsonb, later jsonb) returns boolean
language sql immutable set search_path = pg_catalog, pg_temp as $$
    select every(coalesce({changes}.is_same_column(a, b) and {changes}.is_same_form(a, b), false))
    from rows from (jsonb_array_elements(earlier), jsonb_array_elements(later)) p (a, b)
$$;

-- An image value as the part's type writes it. Null if the type has no such value.
create or replace function {changes}.key_value(value json, part jsonb) returns text
language plpgsql stable as $$
declare
    plain text := value #>> '{}';
    base text := part ->> 'base';
begin
    if plain is null then
        return null;
    elsif (part -> 'array')::boolean then
        return case when json_typeof(value) = 'array' then value::text end;
    elsif base in ('enum', 'text', 'varchar') or (part -> 'as_text')::boolean then
        return to_json(coalesce(part -> 'renamed' ->> plain, plain));
    elsif base in ('int2', 'int4', 'int8') and plain ~ '^(0|-?[1-9][0-9]*)$' then
        return plain;
    end if;
    begin
        if base = 'uuid' then
            return to_json(plain::uuid);
        end if;
        execute format('select to_json($1::%s%I%s)::text', case when base like 'int_' then 'numeric::' end, base,
            translate(part ->> 'modifiers', '[]', '()')) into plain using plain;
        return plain;
    exception when data_exception or feature_not_supported then
        return null;
    end;
end $$;

-- The key that an image has, or else the object `named`, or else with `by_default` the fields'
-- defaults. Null if a part is missing.
create or replace function {changes}.key_in(image json, named json, parts jsonb, by_default boolean) returns text
language plpgsql stable as $$
declare
    key text;
    value text;
    part jsonb;
begin
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        part := parts -> place;
        value := null;
        for name in 0 .. jsonb_array_length(part -> 'names') - 1 loop
            value := {changes}.key_value(coalesce(
                image -> (part -> 'names' ->> name), named -> (part -> 'names' ->> name)), part);
            exit when value is not null;
        end loop;
        if value is null and by_default then
            value := {changes}.key_value((part ->> 'default')::json, part);
        end if;
        if value is null then
            return null;
        end if;
        key := concat_ws(',', key, value);
    end loop;
    return '[' || key || ']';
end $$;

-- A stored key as an object by column. Some are stored so already, as `[{"id":7}]`.
create or replace function {changes}.named_key(key text, parts jsonb) returns json
language plpgsql immutable as $$
declare
    members text;
begin
    if starts_with(key, '[{') then
        return key::json -> 0;
    end if;
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        members := concat_ws(',', members,
            (parts -> place -> 'name')::text || ':' || coalesce((key::json -> place)::text, 'null'));
    end loop;
    return '{' || members || '}';
exception when invalid_text_representation then
    -- A key column that was allowed to be null can leave a gap in the array.
    return json_build_object('key', key);
end $$;

-- Equal for images that agree in these columns, given as an object of their defaults.
create or replace function {changes}.likeness(image json, columns jsonb) returns bigint
language sql immutable strict as $$
    select hashtextextended(coalesce(string_agg(coalesce(m.value::text, c.value, 'null'), ',' order by key), ''), 0)
    from jsonb_each_text(columns) c left join json_each(image) m using (key)
$$;

-- A JSON object with some members replaced or added, each given as text. The others keep their bytes.
create or replace function {changes}.with_members(object text, members jsonb) returns text
language sql immutable strict as $$
    select '{' || coalesce(string_agg(to_json(key)::text || ':' || coalesce(given.value, m.value::text), ','
        order by place, key), '') || '}'
    from json_each(object::json) with ordinality m (key, value, place)
    full join (select * from jsonb_each_text(members) where value is not null) given using (key)
$$;

-- An image that agrees with the key that it is filed under: it gains the parts that it lacks, and a
-- part that was `kept` from the former key takes its new form.
create or replace function {changes}.with_key(image text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
declare
    members jsonb := '{}';
    part jsonb;
    name text;
    value text;
begin
    if starts_with(key, '[{') then
        return image;
    end if;
    for place in 0 .. jsonb_array_length(parts) - 1 loop
        part := parts -> place;
        for index in reverse jsonb_array_length(part -> 'names') - 1 .. 0 loop
            name := part -> 'names' ->> index;
            value := (image::json -> name)::text;
            exit when value is not null;
        end loop;
        if value is null or ((part -> 'kept')::boolean and value <> (key::json -> place)::text) then
            members := members || jsonb_build_object(name, (key::json -> place)::text);
        end if;
    end loop;
    return case when members = '{}' then image else {changes}.with_members(image, members) end;
end $$;

-- A log entry, or the change of a delivery job, under another key.
create or replace function {changes}.entry_with_key(entry text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
begin
    return {changes}.with_members(entry, jsonb_build_object('key', key,
        'before', {changes}.with_key(entry::json ->> 'before', key, parts),
        'after', {changes}.with_key(entry::json ->> 'after', key, parts)));
end $$;
