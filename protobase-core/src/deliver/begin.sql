-- A worker that takes over after a crash counts it here, before it runs anything that could repeat it.
update {changes}.subscriptions set crashes = crashes + $2::integer, obeyed_revision = revision
from {jobs}.hold($3)
where name = $1
returning cursor, paused, revision, crashes, {changes}.incarnation(), (select epoch from {changes}.protobase_changes)
