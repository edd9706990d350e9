-- Call first in any transaction that changes the catalog or rewrites stored changes. It waits for
-- the workers' writes under way, and makes each worker drop what it holds in memory.
create or replace function {changes}.fence() returns void
language sql set search_path = pg_catalog, pg_temp as $$
    update {changes}.protobase_changes set epoch = epoch + 1
$$;
