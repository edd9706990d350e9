-- Of the workers that try at once, only the first still finds the tick due.
with ticked as (
    update {jobs}.schedules set next_at = $3::timestamptz
    where name = $1 and rule = $2 and next_at <= $4::timestamptz
    returning name
)
select {jobs}.enqueue($5, $6) from ticked
