-- One record's entries, by sequence, since a clock can step back. $5 and $6 are the time range.
-- `|| ''` keeps the planner off the primary key, which would walk other records.
select {columns}
from {changes}.history h
where hashtextextended(h.resource || h.key, 0) = hashtextextended($1 || $2, 0)
  and h.resource || '' = $1 and h.key = $2
  and ($3 is null or h.actor_id = $3 and hashtext(h.actor_id) = hashtext($3))
  and ($4 is null or h.tenant = $4 and hashtext(h.tenant) = hashtext($4))
  and ($5 is null or h.written_at >= $5)
  and ($6 is null or h.written_at < $6)
  and ($7 is null or h.sequence < $7)
order by h.sequence {direction}
limit $8
