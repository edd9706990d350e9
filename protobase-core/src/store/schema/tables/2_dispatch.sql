drop table {changes}.batches;

-- The dispatcher that has looked at the whole outbox, and since then only at later transactions.
-- Unlogged on purpose: a crash or a failover, which can reuse transaction ids, empties it.
create unlogged table {changes}.outbox_reader (
    lease bigint primary key
);

-- A row says that one server gave out all the outbox's transaction ids. It holds its own `xmin` and
-- `tableoid`, so a copy of it, as in a restored dump, says nothing.
create table {changes}.outbox_origin (
    written_by xid8 primary key,
    written_to oid not null
);
-- By the size, since a scan would hold writers up. Otherwise the first dispatcher does this.
insert into {changes}.outbox_origin
select pg_current_xact_id(), '{changes}.outbox_origin'::regclass where pg_relation_size('{changes}.outbox') = 0;
