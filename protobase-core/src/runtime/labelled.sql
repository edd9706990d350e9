-- The sessions whose last statement or present transaction is a worker's. See `Store::label`.
with labelled as (
    select a.*, coalesce(named.tag, substring(query from '^/\* protobase (\w+\.\d+) ')) as tag,
           named.tag is not null as is_named
    from pg_catalog.pg_stat_activity a, substring(application_name from '^protobase (\w+\.\d+)') named (tag)
    where datname = current_database()
)
