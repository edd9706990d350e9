-- `|| ''` keeps the planner off the primary key, which would walk other records.
delete from {changes}.history h
using unnest({changes}.spellings($1, $2)) spelling
where hashtextextended(h.resource || h.key, 0) = hashtextextended($1 || spelling, 0)
  and h.resource || '' = $1 and h.key = spelling and h.sequence < $3
