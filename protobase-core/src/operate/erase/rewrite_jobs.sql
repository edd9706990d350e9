-- A handler's error can quote the change, so the errors go too.
with deleted as (
    delete from {jobs}.jobs where id = any($1)
)
update {jobs}.jobs
set payload = new.payload, redacted = true, last_error = case when last_error is not null then '[erased]' end
from unnest($2, $3) as new (id, payload)
where jobs.id = new.id
