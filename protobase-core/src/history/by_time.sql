-- The newest entries of each resource, merged. The statement is planned with its values, so the
-- conditions on null fold away. `|| ''` leaves the actor's or the tenant's index as the only
-- choice: on the primary key, an actor who has left would cost a walk through all that is newer.
select {columns}
from (
    select h.*
    from unnest($1) as r (name), lateral (
        select *
        from {changes}.history h
        where case when $2 is null and $3 is null then h.resource = r.name else h.resource || '' = r.name end
          and ($2 is null or h.actor_id = $2
               and hashtextextended(h.resource || h.actor_id, 0) = hashtextextended(r.name || $2, 0))
          and ($3 is null or h.{tenant} = $3
               and hashtextextended(h.resource || h.{tenant}, 0) = hashtextextended(r.name || $3, 0))
          and ($4 is null or h.written_at >= $4)
          and ($5 is null or h.written_at < $5)
          and ($6 is null or (h.written_at, h.sequence) < ($6, $7))
        order by h.written_at {direction}, h.sequence {direction}
        limit $8
    ) h
    order by h.written_at {direction}, h.sequence {direction}
    limit $8
) h
order by h.written_at {direction}, h.sequence {direction}
