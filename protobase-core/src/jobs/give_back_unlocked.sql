-- As give_back.sql, for the thread that sends heartbeats and so must not wait. A locked row is left
-- to its next try.
update {jobs}.jobs set state = 'waiting', lease = null, attempts = greatest(attempts - 1, 0)
where id in (
    select id from {jobs}.jobs
    where state = 'running' and lease = $1 and kind = $2 and id <> all ($3)
    for update skip locked)
