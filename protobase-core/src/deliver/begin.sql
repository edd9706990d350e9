-- A worker that takes over after a crash counts it here, before it runs anything that could repeat it.
with counted as (
    update {changes}.subscriptions set crashes = crashes + 1 where name = $1 and $2
)
select cursor, paused, revision, crashes + $2::integer, (select epoch from {changes}.protobase_changes)
from {changes}.subscriptions where name = $1
