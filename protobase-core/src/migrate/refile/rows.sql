-- Finding which row each stored change belongs to, and so its new key.

-- Whether a log segment may have entries of these resources, which is far quicker to tell than to parse it.
create or replace function {changes}.mentions(entries text, resources text[]) returns boolean
language sql immutable as $$
    select exists (select from unnest(resources) r where strpos(entries, '"resource":' || to_json(r)::text) > 0)
$$;

-- The changes of these resources in history, the log and deliveries' jobs, once each.
create or replace function {changes}.dispatched_changes(resources text[])
returns table (sequence bigint, resource text, key text, creates boolean, before text, after text)
language sql stable as $$
    select h.sequence, h.resource::text, h.key, h.operation = 'create', h.before, h.after
    from {changes}.history h where h.resource = any (resources)
    union all (
        select distinct on (1) (entry ->> 'sequence')::bigint, entry ->> 'resource', entry ->> 'key',
            -- One tenant's side of a move looks like a create or a delete, but the row was there throughout.
            entry ->> 'operation' = 'create' and entry -> 'side' is null,
            coalesce(entry ->> 'before', case when entry -> 'side' is not null then entry ->> 'after' end),
            coalesce(entry ->> 'after', case when entry -> 'side' is not null then entry ->> 'before' end)
        from (
            select nullif(string_to_table(l.entries, chr(10)), '')::json from {changes}.log l
            where {changes}.mentions(l.entries, resources)
            union all
            select j.payload::json -> 'change' from {jobs}.jobs j where j.subscription is not null
        ) e (entry)
        where entry ->> 'resource' = any (resources) and not exists (
            select from {changes}.history h
            where h.resource = any (resources) and h.sequence = (entry ->> 'sequence')::bigint)
        order by 1, entry -> 'side' is not null)
$$;

-- The former key, the new key and the likeness of each row of the table, or of those written `since`.
create or replace function {changes}.live_keys(relation oid, former jsonb, parts jsonb, compared jsonb, since xid8)
returns table (former_key text, key text, likeness bigint)
language plpgsql stable as $$
begin
    if relation is null then
        return;
    end if;
    return query execute format(
        'select {changes}.key_in(image, null, $1, false), {changes}.key_in(image, null, $2, false), '
        '{changes}.likeness(image, $3) from (select (''{'' || %s || ''}'')::json as image from %s r '
        'where $4 is null or age(r.xmin) <= age($4::xid) offset 0) r',
        (select coalesce(string_agg(quote_literal(to_json(c.name)::text || ':') || ' || ' || c.value, ' || '','' || '), '''''')
        from {changes}.readable_columns(relation) c
        where compared ? c.name or jsonb_path_query_array(former || parts, '$[*].names[*]') ? c.name),
        relation::regclass)
    using former, parts, compared, since;
end $$;

-- The new key of each stored change that `refiled` does not list yet.
--
-- The changes under one former key, from a create to a delete, are one row's: its "life". A life gets
-- the key that its row has in the table, or else the last one that its images show. Without either it
-- keeps the former key, by name.
--
-- `keys` has each resource's former key. `former` is the last of them, with today's names and types.
-- `compared` has the columns by which a row is recognised when its former key is gone or changed.
create or replace function {changes}.new_keys(
    lineage text, relation oid, keys jsonb, former jsonb, parts jsonb, compared jsonb, since xid8)
returns table (in_outbox boolean, id bigint, former_key text, key text, is_open boolean)
language plpgsql stable as $$
#variable_conflict use_column
begin
    return query
    with stored as (
        select false as in_outbox, d.sequence as id, d.sequence::text as writer, d.resource, d.key, d.before, d.after,
            case when d.creates then 1 when d.after is null then -1 else 0 end as balance
        from {changes}.dispatched_changes(array(select jsonb_object_keys(keys))) d where since is null
        union all
        select true, o.id, concat(o.transaction, ' ', o.created_at), o.resource, o.key, o.old, o.new,
            case o.op when 'INSERT' then 1 when 'DELETE' then -1 else 0 end
        from {changes}.outbox o
        where keys ? o.resource and not exists (
            select from {changes}.refiled r where r.origin = lineage and r.in_outbox and r.id = o.id)
    ), options as (
        -- Under a key that has all the former columns, two records cannot become one.
        select (select count(*) from jsonb_array_elements(parts) p where (p -> 'kept')::boolean)
            = jsonb_array_length(former) as extends
    ), changes as materialized (
        select s.in_outbox, s.id, s.writer, s.balance, '[' || named::text || ']' as named,
            -- The outbox is later than all that was dispatched.
            s.id + case when s.in_outbox then 4611686018427387904 else 0 end as place,
            coalesce({changes}.key_in(named, null, former, false), named::text) as former_key,
            {changes}.key_in(coalesce(s.after, s.before)::json, named, parts, false) as shown,
            case when (select extends from options)
                then {changes}.key_in(coalesce(s.after, s.before)::json, named, parts, true) end as assumed,
            {changes}.likeness(s.before::json, compared) as like_before,
            {changes}.likeness(s.after::json, compared) as like_after
        from (select *, {changes}.named_key(key, keys -> resource) as named from stored offset 0) s
        union all
        -- The lives that an earlier call left open go on.
        select false, null, r.key, 0, r.key, 0, s.former_key, r.key, null, null, null
        from (
            select distinct {changes}.key_in({changes}.named_key(key, keys -> resource), null, former, false)
            from stored where since is not null) s (former_key)
        cross join lateral (
            select distinct key from {changes}.refiled
            where is_open and hashtext(former_key) = hashtext(s.former_key) and former_key = s.former_key and origin = lineage) r
    ), live as materialized (
        -- While writers wait, the table is read only for a row whose images do not have the key.
        select * from {changes}.live_keys(case when since is null or exists (
            select from changes group by former_key having count(shown) = 0) then relation end,
            former, parts, compared, since)
    ), live_by_former as (
        select former_key, min(key) as key, count(*) as rows from live where former_key is not null group by former_key
    ), shared as (
        -- Former keys that two rows had at once, after their constraint was dropped.
        select former_key from live_by_former where rows > 1
        union
        select former_key from (
            select former_key, balance, place, lag(balance) over (partition by former_key order by place) as previous
            from (
                select former_key, sum(balance) as balance, max(place) as place
                from changes group by former_key, writer having sum(balance) <> 0 or not bool_or(in_outbox)) t) t
        where balance > 1 or ((balance > 0 or place = 0) and previous >= 0)
    ), steps as (
        -- A transaction's writes to one row count as one, since they are not stored in order.
        select *, sum(balance) over step as net, max(place) over step as at
        from (
            select c.*, case when s.former_key is not null then coalesce(c.shown, c.assumed, '') else '' end as sharer
            from changes c left join shared s using (former_key)) c
        window step as (partition by former_key, sharer, writer)
    ), numbered as materialized (
        select *, count(*) filter (where net > 0) over (one range unbounded preceding)
            + count(*) filter (where net < 0) over (one range between unbounded preceding and 1 preceding) as life
        from steps window one as (partition by former_key, sharer order by at)
    ), lives as (
        select former_key, sharer, life, min(at) as first, max(at) as last,
            bool_or(net > 0) as created, bool_or(net < 0) as deleted,
            not bool_or(net < 0) and life = max(life) over (partition by former_key, sharer) as is_open,
            coalesce((array_agg(shown order by place desc) filter (where shown is not null))[1], max(assumed)) as shown,
            (array_agg(named order by place))[1] as named,
            (array_agg(like_before order by place))[1] as like_first,
            (array_agg(like_after order by place desc) filter (where like_after is not null))[1] as like_last
        from numbered group by former_key, sharer, life
    ), found as materialized (
        select l.*, case when l.is_open then
            coalesce(case when f.rows = 1 and l.sharer = '' then f.key end, k.key) end as live_key
        from lives l
        left join live_by_former f using (former_key)
        left join (select distinct key from live) k on k.key = l.shown
    ), unclaimed as materialized (
        select * from live where key is not null and not exists (select from found where live_key = live.key)
    ), recognised as (
        -- Where the former key leads nowhere, the one row that has all the last values is the same row.
        select lost.like_last, min(later.key) as key
        from (
            select like_last, min(last) as last from found where is_open and live_key is null
            group by like_last having count(*) = 1) lost
        join (
            select coalesce(live_key, shown), like_first, first from found where not created
            union all
            select key, likeness, null from unclaimed
        ) later (key, likeness, first) on later.likeness = lost.like_last and (later.first > lost.last) is not false
        group by lost.like_last having count(*) = 1
    ), keyed as (
        select f.former_key, f.sharer, f.life, f.named, f.is_open, f.deleted,
            coalesce(f.live_key, r.key, f.shown) as key,
            case when f.created then f.first else 0 end as first,
            case when f.live_key is null then f.last else 9223372036854775807 end as last
        from found f left join recognised r on r.like_last = f.like_last and f.is_open and f.live_key is null
        union all
        select null, null, null, null, false, false, key, 0, 9223372036854775807 from unclaimed
    ), filed as (
        -- A deleted row leaves the key to another that had it at the same time, such as the duplicate
        -- that stayed. Otherwise its delete would seem to be that row's.
        select former_key, sharer, life, is_open, coalesce(case when (deleted and not (select extends from options)
            and min(first) over (partition by key order by last desc rows between unbounded preceding and 1 preceding) < last
        ) is not true then key end, named) as key
        from keyed
    )
    select n.in_outbox, n.id, n.former_key, f.key, f.is_open
    from numbered n join filed f using (former_key, sharer, life)
    where n.id is not null;
end $$;
