-- Oldest first, so that what is left has no gaps: as-of reads rely on that.
delete from {changes}.history
where ctid = any(array(
    select ctid from {changes}.history
    where resource = $1 and written_at < statement_timestamp() + $3 - make_interval(secs => $2)
    order by written_at, sequence
    limit $4
))
