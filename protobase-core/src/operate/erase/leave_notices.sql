-- A notice waits for the erasure to end. Should that be interrupted and never repeated, it goes out
-- after an hour. Its key keeps a subscription from getting two.
insert into {jobs}.jobs (id, subscription, record, kind, "group", key, payload, run_at) overriding system value
select coalesce(place, nextval(pg_get_serial_sequence('{jobs}.jobs', 'id'))), name, record, {jobs}.delivery_kind(name),
       {jobs}.delivery_group(name, record), number::text, payload, statement_timestamp() + interval '1 hour'
from (
    select distinct on (s.name, c.number) s.name, c.*
    from json_to_recordset($2::json) c (
        record bigint, tenant text, sequence bigint, subscription text, place bigint, number bigint, payload text)
    join {changes}.subscriptions s
        on (c.subscription is null or c.subscription = any (s.name || s.former_names))
        and (c.sequence is null or c.sequence > s.cursor)
        and (s.tenant is null or s.tenant = c.tenant)
    -- Of a subscription that no build has registered since format 1, only the patterns are known.
    where coalesce(s.resources && $1, exists (
        select from string_to_table(s.pattern, ', ') one where one = '*' or split_part(one, '.', 1) = any ($1)))
    order by s.name, c.number, c.place
) lacking
on conflict (kind, key) where key is not null do nothing
returning id
