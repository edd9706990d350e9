-- Gives deliveries' jobs the keys that `refiled` lists, and with those their groups.
create or replace function {changes}.refile_jobs(lineage text, parts jsonb) returns void
language plpgsql as $$
declare
    former_groups text[];
    moved bigint[];
begin
    -- Only one job of a group can run, so each passes through a group of its own.
    with rewritten as (
        update {jobs}.jobs j
        set payload = {changes}.with_member(j.payload, 'change', j.payload::json ->> 'change',
                {changes}.entry_with_key(j.payload::json ->> 'change', r.key, parts)),
            record = ('x' || left(encode(sha256(convert_to(lineage || r.key, 'UTF8')), 'hex'), 16))::bit(64)::bigint,
            "group" = j."group" || ' ' || j.id
        from (
            select id, "group", (payload::json -> 'change' ->> 'sequence')::bigint as sequence
            from {jobs}.jobs where subscription is not null offset 0) was
        join {changes}.refiled r on r.origin = lineage and not r.in_outbox and r.id = was.sequence
        where j.id = was.id
        returning j.id, was."group")
    select array_agg(id), array_agg(distinct "group") into moved, former_groups from rewritten where "group" is not null;

    update {jobs}.jobs j
    set "group" = {jobs}.delivery_group(j.subscription, j.record),
        state = case when m.second_running then 'waiting' else j.state end,
        lease = case when not m.second_running then j.lease end
    from (
        select id, state = 'running' and id > min(id) filter (where state = 'running')
            over (partition by subscription, record) as second_running
        from {jobs}.jobs join unnest(moved) id using (id)) m
    where j.id = m.id;

    perform set_config('enable_nestloop', 'on', true);
    perform {jobs}.release_group(name) from (
        select unnest(former_groups) union select "group" from {jobs}.jobs join unnest(moved) id using (id)) g (name);
    perform set_config('enable_nestloop', 'off', true);
end $$;

-- Files a table's stored changes under the key of `capture`, unless they are so already. `lineage`
-- is the origin of the table's resources.
--
-- Call it before the writers are paused, to do the bulk of the work. register() makes the `last` call,
-- for what they wrote meanwhile. Both are in one transaction, so no worker sees a mix of keys.
create or replace function {changes}.refile(lineage text, descriptor jsonb, capture jsonb, last boolean) returns void
language plpgsql set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off set work_mem = '64MB'
{settings} as $$
#variable_conflict use_variable
declare
    relation oid := to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table'));
    parts jsonb := {changes}.key_parts(descriptor, capture -> 'key');
    fields jsonb := {changes}.key_parts(descriptor, (capture -> 'key') || (capture -> 'visible'));
    earlier record;
    keys jsonb;
    names text[];
    former jsonb;
    compared jsonb;
    since xid8;
begin
    select jsonb_object_agg(r.name, own), array_agg(r.name order by r.captured desc, r.name) into keys, names
    from {changes}.resources r, {changes}.key_parts(r.descriptor, r.capture -> 'key') own
    where r.origin = lineage and not {changes}.is_same_key(own, parts);
    if keys is null then
        return;
    end if;
    perform {changes}.fence();
    if row_security_active(relation) then
        raise insufficient_privilege using message = format(
            'the key of %s changes, and row security hides the rows that tell each record''s new key: '
            'migrate as a role that bypasses it, or turn FORCE ROW LEVEL SECURITY off meanwhile', relation::regclass);
    end if;

    select r.capture into earlier from {changes}.resources r where r.name = names[1];
    select jsonb_agg(coalesce(today || jsonb_build_object('names', (today -> 'names') || (part -> 'names')), part) order by place),
        -- Where a former key's column is gone or has new values, rows are recognised by their other fields.
        case when bool_or(today is null or not {changes}.is_same_form(part, today)) then '{}'::jsonb end
    into former, compared
    from jsonb_array_elements(keys -> names[1]) with ordinality k (part, place)
    left join lateral (
        select today from jsonb_array_elements(fields) today where {changes}.is_same_column(part, today) limit 1) f on true;
    select compared || coalesce(jsonb_object_agg(field ->> 'name', field -> 'default'), '{}') into compared
    from jsonb_array_elements(fields) field
    where earlier.capture -> 'visible' @> jsonb_build_array(field - array['names', 'default', 'renamed', 'labels'])
        and field ->> 'name' in (select c.name from {changes}.readable_columns(relation) c where c.declared = field -> 'declared')
        and not exists (select from jsonb_array_elements(former || parts) part where {changes}.is_same_column(part, field))
        and field -> 'renamed' = '{}';
    select jsonb_agg(part || jsonb_build_object('kept', exists (
        select from jsonb_array_elements(former) was where {changes}.is_same_column(was, part))) order by place)
    into parts from jsonb_array_elements(parts) with ordinality k (part, place);

    -- It ends with the transaction. A temporary table would need a privilege of its own.
    if to_regclass('{changes}.refiled') is null then
        create unlogged table {changes}.refiled (
            origin text not null, in_outbox boolean, id bigint, former_key text, key text, is_open boolean,
            pending boolean not null default true, began xid8);
        -- The last call, for which writers wait, must not read all of it.
        create index on {changes}.refiled (origin) where began is not null;
        create index on {changes}.refiled (origin, id) where in_outbox;
        create index on {changes}.refiled (hashtext(former_key)) where is_open;
    end if;
    since := (select r.began from {changes}.refiled r where r.origin = lineage and r.began is not null);
    if since is null then
        insert into {changes}.refiled (origin, began) values (lineage, pg_snapshot_xmin(pg_current_snapshot()));
    end if;
    insert into {changes}.refiled (origin, in_outbox, id, former_key, key, is_open, pending)
    select lineage, n.*, since is not null from {changes}.new_keys(lineage, relation, keys, former, parts, compared, since) n;

    if since is null then
        analyze {changes}.refiled;
        update {changes}.history h
        set key = r.key, before = {changes}.with_key(h.before, r.key, parts), after = {changes}.with_key(h.after, r.key, parts)
        from {changes}.refiled r
        where h.resource = any (names) and r.origin = lineage and not r.in_outbox and r.id = h.sequence;

        update {changes}.log l set entries = rewritten.entries
        from (
            select s.last, string_agg(coalesce({changes}.entry_with_key(s.line, r.key, parts), s.line), chr(10) order by s.place)
            from (
                select l.last, e.line, e.place, (nullif(e.line, '')::json ->> 'sequence')::bigint as sequence
                from {changes}.log l, string_to_table(l.entries, chr(10)) with ordinality e (line, place)
                where {changes}.mentions(l.entries, names)
                offset 0) s
            left join {changes}.refiled r on r.origin = lineage and not r.in_outbox and r.id = s.sequence
            group by s.last
        ) rewritten (last, entries)
        where l.last = rewritten.last;

        perform {changes}.refile_jobs(lineage, parts);
    end if;
    update {changes}.outbox o
    set key = r.key, old = {changes}.with_key(o.old, r.key, parts), new = {changes}.with_key(o.new, r.key, parts)
    from {changes}.refiled r
    where keys ? o.resource and r.origin = lineage and r.in_outbox and r.id = o.id and r.pending = (since is not null);
    if not last then
        return;
    end if;

    -- The rows come in another order now.
    update {changes}.backfills b set position = null, rows = 0 where b.resource = any (names);
    update {changes}.resources r
    set hashed_key = null,
        former_keys = r.former_keys || case when r.former_keys @> jsonb_build_array(r.capture -> 'key')
            then '[]' else jsonb_build_array(r.capture -> 'key') end,
        -- What is stored under the table's other names goes by the new key too.
        capture = jsonb_set(r.capture, '{key}', capture -> 'key'),
        descriptor = r.descriptor || jsonb_build_object('key', descriptor -> 'key', 'fields', (r.descriptor -> 'fields') || (
            select coalesce(jsonb_agg(field), '[]') from jsonb_array_elements(descriptor -> 'fields') field
            where descriptor -> 'key' ? (field ->> 'column')
                and not r.descriptor -> 'fields' @> jsonb_build_array(jsonb_build_object('column', field -> 'column'))))
    where r.name = any (names);
    if exists (select from {changes}.refiled r where r.origin <> lineage and r.began is not null) then
        update {changes}.refiled r set began = null where r.origin = lineage and r.began is not null;
    else
        drop table {changes}.refiled;
    end if;
end $$;
