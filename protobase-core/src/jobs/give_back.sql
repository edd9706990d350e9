-- Claimed and never started: the attempt does not count.
update {jobs}.jobs set state = 'waiting', lease = null, attempts = greatest(attempts - 1, 0)
where state = 'running' and lease = $1 and kind = $2 and id not in (select unnest($3))
