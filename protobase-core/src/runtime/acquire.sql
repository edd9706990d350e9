-- The first test keeps a worker that finds the lease taken from locking, and so writing, its row.
with previous as (
    select expires_at > statement_timestamp() as live from {jobs}.leases where name = $1
)
insert into {jobs}.leases as l (name, holder, serves, expires_at)
select $1, $2, $3, statement_timestamp() + make_interval(secs => $4)
where not exists (select from previous where live)
on conflict (name) do update
    set token = default, holder = excluded.holder, serves = excluded.serves,
        acquired_at = excluded.acquired_at, expires_at = excluded.expires_at
    where l.expires_at <= statement_timestamp()
returning token, exists (select from previous)
