-- Of the workers that try at once, only the first still finds the tick that it saw. A later tick
-- will not do: its `last_job` would be too new for this statement's snapshot.
with due as (
    select last_job from {jobs}.schedules
    where name = $1 and rule = $2 and next_at <= $4::timestamptz
      and next_at = (select next_at from {jobs}.schedules where name = $1)
    for no key update
), enqueued as (
    select {jobs}.enqueue($5, $6) as job from due
    -- A job of another kind is from an earlier build, and may have no handler any more.
    where $7 or not exists (select from {jobs}.jobs where id = due.last_job and kind = $5 and state <> 'dead')
)
update {jobs}.schedules set next_at = $3::timestamptz, last_job = coalesce(enqueued.job, due.last_job)
from due left join enqueued on true
where name = $1
returning enqueued.job is null as skipped
