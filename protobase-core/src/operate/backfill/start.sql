with started as (
    insert into {changes}.backfills (resource, audience) values ($1, $2) on conflict do nothing
), relation as (
    select to_regclass(format('%I.%I', capture ->> 'schema', capture ->> 'table')) as id
    from {changes}.resources where name = $1
)
select json_build_object(
    'rows', coalesce((select rows from {changes}.backfills where resource = $1 and audience = $2), 0),
    -- A partitioned table's own estimate is only kept by a manual ANALYZE.
    'estimate', (
        select sum(reltuples)::bigint from pg_class, relation
        where relkind = 'r' and reltuples >= 0
          and not exists (select from {changes}.subscriptions where name = $2 and tenant is not null)
          and (oid = id or oid in (select relid from pg_partition_tree(id))))
)::text
