delete from {changes}.history
where ctid = any(array(
    select ctid from {changes}.history
    where hashtextextended(resource || key, 0) = hashtextextended($1 || $2, 0)
      and resource || '' = $1 and key = $2
    limit 10000
))
