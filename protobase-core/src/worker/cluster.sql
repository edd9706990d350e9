select l.holder, coalesce(o.name, l.name), o.breadth, cardinality(l.problems) > 0
from {jobs}.leases l
left join {jobs}.offers o on o.worker = l.token
where l.expires_at > statement_timestamp() and 'subscription' in (l.purpose, o.purpose)
