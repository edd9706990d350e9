-- Any role can make a temporary table of these names, so only permanent ones count.
select min(n.nspname::text) filter (where c.relname = 'protobase_changes') as changes,
       min(n.nspname::text) filter (where c.relname = 'protobase_jobs') as jobs,
       current_setting('server_encoding') as encoding
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
where c.relname in ('protobase_changes', 'protobase_jobs') and c.relkind = 'r' and c.relpersistence = 'p'
