-- The worker that serves the subscription `s`: its lease's holder, or else one that is about to take it.
(select holder from {jobs}.leases l
 where expires_at > statement_timestamp()
   and ((l.purpose, l.name) = ('subscription', s.name)
        or exists (select from {jobs}.offers o where (o.worker, o.purpose, o.name) = (l.token, 'subscription', s.name)))
 order by l.purpose, l.name
 limit 1)
