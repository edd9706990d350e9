update {changes}.history h
set former_tenant = (
    select value from json_each_text(h.before::json) where key = any (t.columns) and value is distinct from h.tenant limit 1)
from (
    select r.name, array(select jsonb_array_elements_text((field -> 'was') || (field -> 'column'))) as columns
    from {changes}.resources r, jsonb_array_elements(r.descriptor -> 'fields') field
    where field -> 'column' = r.descriptor -> 'tenant'
) t
where h.resource = t.name and h.changed::jsonb ?| t.columns;

-- Where the tenant is part of the key, a move is a delete and a create whose keys differ in it alone.
update {changes}.history h
set changed = jsonb_build_array(m.tenant_column)::text
from (
    select e.resource, k.name as tenant_column, array_agg(e.ctid) as halves
    from {changes}.resources r
    join jsonb_array_elements_text(r.descriptor -> 'key') with ordinality k (name, place) on k.name = r.descriptor ->> 'tenant'
    join {changes}.history e on e.resource = r.name and e.key like '[%' and (e.before is null or e.after is null)
    where e.operation in ('create', 'delete')
    group by e.resource, k.name, e.transaction, e.started_at, e.key::jsonb - (k.place::integer - 1)
    having count(*) > 1 and bool_or(e.operation = 'create') and bool_or(e.operation = 'delete')
) m, unnest(m.halves) half
where h.ctid = half;

-- The last column lets a read of one record pass over the others without leaving the index.
create index history_former_tenant on {changes}.history
    (hashtextextended(resource || former_tenant, 0), written_at, sequence, hashtext(key)) where former_tenant is not null;
create index history_key_hash on {changes}.history (key_hash) where key_hash is not null;
create index log_writes on {changes}.log using gist (writes) where writes is not null;
