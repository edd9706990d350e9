select coalesce(json_agg(job order by id), '[]')::text
from (
    select id, kind, subscription, state, priority, attempts, max_attempts, key, "group", last_error, created_at,
           -- SQL can enqueue a job for either infinity.
           greatest(least(run_at, '9999-01-01Z'), '1970-01-01Z') as run_at
    from {jobs}.jobs
    where {selected} and id > $3
    order by id
    limit $4
) job
