-- The expressions for the key, image and digests of a row `r` of a table as it is now. Only listed
-- columns are read, and those that are gone are left out. $2 is the salt.
create or replace function {changes}.reading(
    relation oid, listing jsonb, out key text, out image text, out digests text, out shape text)
language plpgsql stable set search_path = pg_catalog, pg_temp set jit = off as $$
#variable_conflict use_column
declare
    -- The captured table, of which `relation` may be a partition.
    root oid := coalesce((
        select t.tgrelid from pg_partition_ancestors(relation) a
        join pg_trigger t on t.tgrelid = a.relid and t.tgparentid = 0 and t.tgtype & 32 = 0
        where t.tgfoid = to_regprocedure(format('{changes}.%I()', listing ->> 'function')) limit 1), relation);
    noted text[] := array(select jsonb_array_elements_text({changes}.noted_columns(listing) -> 'names'));
    hidden text[] := {changes}.misnamed_columns(root, listing);
begin
    with present as (
        select * from {changes}.readable_columns(root) c where c.name <> all (hidden)
    ), listed as (
        select part, l.place, l.item ->> 'name' as name, l.item -> 'declared' as declared, l.item
        from unnest(array['key', 'visible', 'sensitive']) part,
            jsonb_array_elements(listing -> part) with ordinality l (item, place)
    ), primary_key as (
        -- Without the columns that are sensitive, or may be so under a new name.
        select k.place, p.name, p.attnum, p.value
        from pg_index i
        cross join unnest(i.indkey[0:i.indnkeyatts - 1]) with ordinality k (attnum, place)
        left join present p on p.attnum = k.attnum and not exists (
            select from listed s where s.part = 'sensitive' and (s.name = p.name
                or array_position(noted, p.name) is null and s.name not in (select name from present)
                    and p.attnum <= array_position(noted, s.name)
                    and not exists (select from listed where part = 'key' and name = noted[p.attnum])))
        where i.indrelid = root and i.indisprimary
    ), keys as (
        -- A key column that was renamed is still found in its place in the primary key.
        select l.name, l.place, coalesce(p.value, q.value) as value,
            case when p.declared = l.declared and l.item ->> 'base' is distinct from 'enum' then p.value
                when coalesce(p.value, q.value) is not null then format('{changes}.as_filed(%s, %s, %L)',
                    coalesce(p.value, q.value), coalesce(p.type, 0), l.item) end as filed
        from listed l
        left join present p using (name)
        left join primary_key q on q.place = l.place and q.name not in (select name from listed)
            and array_position(noted, q.name) is null and (q.attnum > array_position(noted, l.name)) is not true
            and (select count(*) from primary_key) = jsonb_array_length(listing -> 'key')
        where l.part = 'key'
    ), whole_key as (
        select coalesce(
            (select format('''['' || %s || '']''', string_agg(filed, ' || '','' || ' order by place))
            from keys having every(filed is not null)),
            -- The key was dropped. The next migration files these changes by the columns that they name.
            (select format('''[{'' || %s || ''}]''', string_agg(
                quote_literal(to_json(name)::text || ':') || ' || ' || value, ' || '','' || ' order by place))
            from primary_key having every(value is not null)),
            -- Without a key each row stands alone: that is better than folding all rows into one.
            '''['' || to_json(gen_random_uuid())::text || '']''') as sql
    )
    select w.sql,
        (select format('''{'' || array_to_string(array[%s]::text[], '','') || ''}''', string_agg(
            quote_literal(to_json(l.name)::text || ':') || ' || ' || coalesce(p.value, k.value),
            ', ' order by l.place))
        from listed l left join present p using (name) left join keys k using (name)
        where l.part = 'visible'),
        (select coalesce('''{'' || array_to_string(array[' || string_agg(format(
            '%L || encode(sha256(convert_to(concat($2, %s, %L, ''='' || r.%I::text), ''SQL_ASCII'')), ''base64'') || ''"''',
            to_json(l.name)::text || ':"', w.sql, l.name, l.name), ', ' order by l.place) || '], '','') || ''}''', 'null')
        from listed l join present p using (name)
        where l.part = 'sensitive'),
        (select (listing ->> 'shape') || coalesce(string_agg(concat(l.name, p.declared), '' order by l.part, l.place), '')
        from listed l left join present p using (name)
        where p.declared is distinct from l.declared)
    into key, image, digests, shape
    from whole_key w;
end $$;

-- The statements that capture a write which a trigger function has no generated SQL for. An update
-- becomes a DELETE and an INSERT, which fold to the same change. Their parameters are the trigger
-- function's chain, salt, mode, OLD and NEW.
create or replace function {changes}.statements(relation oid, op text, level text, listing jsonb)
returns setof text
language plpgsql stable set search_path = pg_catalog, pg_temp as $$
declare
    reading record := {changes}.reading(relation, listing);
    prefix text := (parse_ident('{changes}'))[1];
    handler oid := to_regprocedure(format('{changes}.%I()', listing ->> 'function'));
    old_rows text[] := '{}';
    new_rows text[] := '{}';
    leaf regclass;
begin
    if op in ('UPDATE', 'DELETE') then
        old_rows := array[case level when 'ROW' then '(select ($4).*)' else 'old_rows' end];
    end if;
    if op in ('UPDATE', 'INSERT') then
        new_rows := array[case level when 'ROW' then '(select ($5).*)' else 'new_rows' end];
    end if;
    if op = 'TRUNCATE' then
        -- A partition is read by the nearest TRUNCATE trigger above it. One that was detached keeps
        -- that trigger, but has lost the others.
        for leaf in
            select tree.relid
            from (select relid from pg_partition_tree(relation) union select relation::regclass) tree
            join pg_class c on c.oid = tree.relid and c.relkind = 'r'
            where exists (select from pg_trigger where tgrelid = c.oid and tgfoid = handler and tgtype & 32 = 0)
                and (c.oid = relation or relation = (
                    select a.relid from pg_partition_ancestors(c.oid) with ordinality a (relid, distance)
                    join pg_trigger t on t.tgrelid = a.relid and t.tgfoid = handler and t.tgtype & 32 <> 0
                    order by a.distance limit 1))
        loop
            if current_setting('transaction_isolation') in ('repeatable read', 'serializable')
                or row_security_active(leaf)
            then
                raise object_not_in_prerequisite_state using
                    message = format('TRUNCATE of %s cannot be captured: %s hides rows from it', leaf,
                        case when row_security_active(leaf) then 'forced row security' else 'this isolation level' end),
                    hint = format('Use DELETE, or first run: set local %s.capture = ''off''', prefix);
            end if;
            old_rows := old_rows || format('only %s', leaf);
        end loop;
    end if;
    return query
        select format(
            'insert into {changes}.outbox (stretch, quiet, actor, database_role, resource, op, key, %1$s, %1$s_digests) '
            'select hashtextextended(left($1, 8) || %2$L, 0), $3 is not distinct from ''quiet'', '
            'nullif(current_setting(%3$L, true), ''''), coalesce(nullif(current_setting(''role''), ''none''), session_user), '
            '%4$L, %5$L, %6$s, %7$s, %8$s from %9$s r',
            s.side, reading.shape, prefix || '.actor', listing ->> 'resource', s.written_as,
            reading.key, reading.image, reading.digests, s.source)
        from (
            select 'old', 'DELETE', unnest(old_rows) union all select 'new', 'INSERT', unnest(new_rows)
        ) s (side, written_as, source);
end $$;
