-- A backfill that stopped at this key holds a copy of it, and starts over instead.
with backfills as (
    update {changes}.backfills set position = null, rows = 0 where resource = any($1) and position = $2
)
delete from {changes}.outbox where resource = any($1) and key = $2
