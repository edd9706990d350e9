-- $1 lists resources, each with the schema and the name of the table that has its triggers.
select coalesce(json_object_agg(r.name, {changes}.misnamed_columns(c.oid, r.capture)), '{}')::text
from json_array_elements($1::json) listed
join {changes}.resources r on r.name = listed ->> 0
join pg_catalog.pg_namespace n on n.nspname = listed ->> 1
join pg_catalog.pg_class c on c.relnamespace = n.oid and c.relname = listed ->> 2
