-- The subselect hides the array's length. The planner takes each address for a random read, and
-- would rather scan the whole table for a few thousand of them.
select ctid, id, transaction, created_at, dispatch_after, stretch, quiet, resource, op = 'SNAPSHOT', key,
       old, new, old_digests, new_digests,
       changed,
       actor, database_role, audience
from {changes}.outbox
where ctid = any ((select $1)::tid[])
