-- The key, with its types and collations, that `history.key_hash` was last computed for.
alter table {changes}.resources add hashed_key jsonb;

alter table {changes}.resources
    -- The keys that the table had before, each as a capture lists it.
    add former_keys jsonb not null default '[]',
    -- The table's columns as migrations found them, by the names of the sensitive ones: see
    -- noted_columns(). It replaces `relation` and `sensitive_places`, which released migrations still write.
    add noted_columns jsonb not null default '{}',
    alter sensitive_places set default '{}';

update {changes}.resources r
set noted_columns = jsonb_build_object(pg_catalog.jsonb_path_query_array(r.capture, '$.sensitive[*].name')::text,
    jsonb_build_object('relation', c.oid, 'names', array(
        select case when not attisdropped then attname end from pg_catalog.pg_attribute
        where attrelid = c.oid and attnum > 0 order by attnum)))
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
where r.captured and n.nspname = r.capture ->> 'schema' and c.relname = r.capture ->> 'table';
