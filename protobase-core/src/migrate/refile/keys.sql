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

-- A JSON object in which a member that has the value `old`, or is absent if that is null, has the
-- value `new`. The others keep their bytes.
create or replace function {changes}.with_member(object text, name text, old text, new text) returns text
language plpgsql immutable as $$
declare
    label text := to_json(name)::text || ':';
    place integer := strpos(',' || substr(object, 2), ',' || label || old);
begin
    -- Editing the text takes a tenth of the time, and fits all that is written without spaces.
    if old is not distinct from new then
        return object;
    elsif place > 0 then
        return overlay(object placing new from place + 1 + length(label) for length(old));
    elsif old is null then
        return left(object, -1) || case object when '{}' then '' else ',' end || label || new || '}';
    end if;
    return (
        select '{' || string_agg(to_json(key)::text || ':' || case key when name then new else value::text end, ',' order by m.place) || '}'
        from json_each(object::json) with ordinality m (key, value, place));
end $$;

-- An image that agrees with the key that it is filed under: it gains the parts that it lacks, and a
-- part that was `kept` from the former key takes its new form.
create or replace function {changes}.with_key(image text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
declare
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
        if value is null or (part -> 'kept')::boolean then
            image := {changes}.with_member(image, name, value, (key::json -> place)::text);
        end if;
    end loop;
    return image;
end $$;

-- A log entry, or the change of a delivery job, under another key.
create or replace function {changes}.entry_with_key(entry text, key text, parts jsonb) returns text
language plpgsql immutable strict as $$
declare
    side text;
    image text;
begin
    foreach side in array array['before', 'after'] loop
        image := entry::json ->> side;
        entry := {changes}.with_member(entry, side, image, {changes}.with_key(image, key, parts));
    end loop;
    return {changes}.with_member(entry, 'key', entry::json ->> 'key', key);
end $$;
