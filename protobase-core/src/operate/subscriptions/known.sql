select coalesce(json_agg(known), '[]')::text
from (
    select name, pattern, paused, cursor,
           greatest((select max(last) from {changes}.log) - cursor, 0) as backlog,
           {worker} as worker
    from {changes}.subscriptions s
) known
