-- The worker that serves the subscription `s`: its lease's holder, or else one that is about to take it.
(select holder from {jobs}.leases l
 where expires_at > statement_timestamp()
   and (l.name = 'subscription:' || s.name
        or exists (select from unnest(serves) offer where split_part(offer, ' ', 1) = 'subscription:' || s.name))
 order by l.name
 limit 1)
