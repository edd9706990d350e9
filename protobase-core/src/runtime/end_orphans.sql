-- Ends transactions that wait for a client who will not come back: those of this worker's abandoned
-- threads, and those of dead workers that are in someone's way. A statement that is working is left
-- to finish. A role can end only its own sessions. $3 has the workers that were alive when this
-- transaction began.
select pg_terminate_backend(pid)
from labelled
where usename = session_user and xact_start is not null and wait_event_type = 'Client'
  and (tag = any ($1)
       or state_change < transaction_timestamp() - make_interval(secs => $2)
          and split_part(tag, '.', 1) <> all ($3)
          and pid in (
              select unnest(pg_blocking_pids(pid)) from pg_catalog.pg_stat_activity where wait_event_type = 'Lock'))
