select coalesce(json_agg(known), '[]')::text
from (
    select name, pattern, paused, cursor,
           {changes}.count_between(cursor, (select max(last) from {changes}.log)) as backlog,
           {worker} as worker
    from {changes}.subscriptions s
) known
