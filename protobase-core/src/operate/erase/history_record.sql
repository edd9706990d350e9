-- `|| ''` keeps the planner off the primary key, which would walk other records.
delete from {changes}.history
where hashtextextended(resource || key, 0) = hashtextextended($1 || $2, 0)
  and resource || '' = $1 and key = $2
