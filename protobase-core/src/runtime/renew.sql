-- Extends the leases in $1, and lets those in $2 run out now. A row that is locked is passed over,
-- or one silent connection would cost the worker all of them.
with renewed as (
    update {jobs}.leases
    set expires_at = statement_timestamp() + make_interval(secs => case when token = any ($1) then $3 else 0 end),
        problems = case purpose when 'worker' then $4 else problems end
    where token in (
        select token from {jobs}.leases where token = any ($1 || $2) and not superseded for no key update skip locked)
    returning token
)
select token, token in (select token from renewed)
from {jobs}.leases where token = any ($1 || $2) and not superseded
