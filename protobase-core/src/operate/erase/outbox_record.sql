-- A backfill that stopped at this key holds a copy of it, and starts over instead.
with backfills as (
    update {changes}.backfills set position = null, rows = 0 where resource = any($1) and position = any($2)
), erased as (
    delete from {changes}.outbox where resource = any($1) and key = any($2) returning *
)
select key, old, new, audience, case op when 'SNAPSHOT' then audience is not null else not quiet end
from erased order by id
