-- Whether running workers are done with a record. $3 is the sequence that an earlier call gave.
with dispatched as (
    select case
        when $3 is not null then $3
        when exists (select from {jobs}.leases where expires_at > statement_timestamp())
            and exists (select from {changes}.outbox where resource = $1 and key = $2) then null
        else (select coalesce(max(last), 0) from {changes}.log)
    end as sequence
)
select json_build_object(
    'sequence', sequence,
    'delivered', sequence is not null and not exists (
        select from {changes}.subscriptions s where not paused and cursor < sequence and {worker} is not null)
)::text
from dispatched
