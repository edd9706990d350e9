-- Without a replica identity, a publication of all tables makes updates and deletes fail.
alter table {changes}.protobase_changes replica identity full;
delete from {changes}.protobase_changes
where ctid <> (select ctid from {changes}.protobase_changes order by epoch desc limit 1);
alter table {changes}.protobase_changes
    add single boolean primary key default true check (single),
    add step integer not null default 1,
    -- The earliest format whose builds may still work here. Null means `format` itself.
    add oldest_reader integer,
    -- The value of incarnation() under which the log was last numbered.
    add incarnation bigint,
    alter format set default 2;
update {changes}.protobase_changes set format = default, epoch = epoch + 1;

-- A unique index would serve as the identity too, but writers would wait while it is built.
alter table {changes}.outbox
    replica identity full,
    -- The `metadata` setting, as the writer spelt it.
    add metadata text;

-- The outbox ids that the segment's event ids are made from. Null if format 1 wrote it.
alter table {changes}.log add writes int8range;

-- The sequences that were passed over when the server changed. They count towards no backlog.
create table {changes}.jumps (
    skipped int8range primary key
);

alter table {changes}.subscriptions
    -- The one tenant that it is for.
    add tenant text,
    -- The resources whose events it takes.
    add resources text[],
    add shards integer not null default 1,
    -- A pending change of `shards`, which takes effect once every shard has reached the sequence.
    add next_shards integer,
    add reshard_at bigint;

alter table {changes}.history
    -- The outbox row, and the place in it, that event ids are made from. Null if format 1 wrote it.
    add write_id bigint,
    add write_place integer,
    -- The tenant that the change took the record away from.
    add former_tenant text,
    -- Only where keys that are spelt differently can be equal: PostgreSQL's hash of the key.
    add key_hash bigint,
    -- A JSON object of text.
    add metadata text;
