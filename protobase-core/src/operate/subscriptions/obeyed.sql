-- Whether no worker still goes by an earlier revision. One that takes the lease later reads the row first.
select (not exists (
    select from {changes}.subscriptions s
    join {jobs}.leases l on (l.purpose, l.name) = ('subscription', s.name) and l.expires_at > statement_timestamp()
    where s.name = $1 and s.obeyed_revision < s.revision
))::text
