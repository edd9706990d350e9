-- A stopped process goes on saying that it waits for a lock, so the blocker is what counts.
select tag, is_named, state is not distinct from 'active', wait_event_type is not distinct from 'Client',
       case when wait_event_type = 'Lock' then (pg_blocking_pids(pid))[1] end,
       extract(epoch from clock_timestamp() - state_change)::float8
from labelled
where tag like $1 || '.%'
