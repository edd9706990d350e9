select key from {changes}.outbox where resource = any($1)
union
select position from {changes}.backfills where resource = any($1) and position is not null
