-- Only the lease's holder may, and a role can end only its own sessions.
select pg_terminate_backend(pid)
from pg_stat_activity
where application_name like 'protobase % ' || $1 and datname = current_database() and usename = session_user
  and exists (select from {jobs}.leases where token = $2 and not superseded)
