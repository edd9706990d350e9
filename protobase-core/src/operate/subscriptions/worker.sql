-- The worker that serves the subscription `s`: its lease's holder, or else one that is about to take it.
-- As one query with `or`, its estimated cost makes PostgreSQL compile the statement on every call.
coalesce(
    (select holder from {jobs}.leases l
     where l.purpose = 'subscription' and l.name = s.name and expires_at > statement_timestamp()
     limit 1),
    (select holder from {jobs}.offers o join {jobs}.leases l on l.token = o.worker
     where o.purpose = 'subscription' and o.name = s.name and expires_at > statement_timestamp()
     order by l.name limit 1))
