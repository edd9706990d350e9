-- Claimed and never started: the attempt does not count. Also says which of $3 are still ours.
with given as (
    update {jobs}.jobs set state = 'waiting', lease = null, attempts = greatest(attempts - 1, 0)
    where state = 'running' and lease = $1 and kind = $2 and id not in (select unnest($3))
)
select {changes}.incarnation(),
       array(select id from {jobs}.jobs where id = any ($3) and lease is not distinct from $1)
