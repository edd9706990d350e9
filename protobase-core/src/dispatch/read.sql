-- The subselect hides the array's length. The planner takes each address for a random read, and
-- would rather scan the whole table for a few thousand of them.
-- With $2, a hash stands for each image. An actor of more than $3 bytes is replaced.
select ctid, id, transaction, created_at, dispatch_after, stretch, quiet, resource, op = 'SNAPSHOT',
       case when op not in ('UPDATE', 'INSERT', 'DELETE', 'SNAPSHOT') then left(op, 40) end, key,
       case when $2 then encode(sha256(convert_to(old, 'UTF8')), 'hex') else old end,
       case when $2 then encode(sha256(convert_to(new, 'UTF8')), 'hex') else new end,
       old_digests, new_digests, changed,
       case when octet_length(actor) > $3 then '{"id":"[omitted]"}' else actor end,
       database_role, audience
from {changes}.outbox
where ctid = any ((select $1)::tid[])
