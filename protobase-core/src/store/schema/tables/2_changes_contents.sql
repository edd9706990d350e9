update {changes}.history h
set former_tenant = (
    select value from json_each_text(h.before::json) where key = any (t.columns) and value is distinct from h.tenant limit 1)
from (
    select r.name, array(select jsonb_array_elements_text((field -> 'was') || (field -> 'column'))) as columns
    from {changes}.resources r, jsonb_array_elements(r.descriptor -> 'fields') field
    where field -> 'column' = r.descriptor -> 'tenant'
) t
where h.resource = t.name and h.changed::jsonb ?| t.columns;

create index history_former_tenant on {changes}.history
    (hashtextextended(resource || former_tenant, 0), written_at, sequence) where former_tenant is not null;
create index history_key_hash on {changes}.history (key_hash) where key_hash is not null;
create index log_writes on {changes}.log using gist (writes) where writes is not null;
