-- A worker that takes over after a crash counts it here, before it runs anything that could repeat it.
update {changes}.subscriptions set crashes = crashes + $2::integer, obeyed_revision = revision
where name = $1
returning cursor, paused, revision, crashes, (select epoch from {changes}.protobase_changes)
