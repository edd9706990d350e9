-- Only the lease's holder may: $2 says whether we were that when this transaction began, so a later
-- one may be a successor's. A role can end only its own sessions.
select pg_terminate_backend(pid)
from pg_stat_activity
where application_name like 'protobase % ' || $1 and datname = current_database() and usename = session_user
  and $2 and (xact_start > transaction_timestamp()) is not true
