-- The entries that took one record away from a tenant, with the binds of by_record.sql. A tenant
-- has few of those, so `+ 0` makes the planner sort them rather than walk the record's entries.
select {columns}
from {changes}.history h
where hashtextextended(h.resource || h.former_tenant, 0) = hashtextextended($1 || $4, 0)
  and h.resource || '' = $1 and h.former_tenant = $4 and h.key = $2 and hashtext(h.key) = hashtext($2)
  and $3 is null
  and ($5 is null or h.written_at >= $5)
  and ($6 is null or h.written_at < $6)
  and ($7 is null or h.sequence < $7)
order by h.sequence + 0 {direction}
limit $8
