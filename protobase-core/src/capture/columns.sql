select a.attnum, a.attname::text as name,
    json_build_object('schema', dn.nspname, 'name', d.typname) as declared,
    case when b.typtype = 'e' then 'enum' when bn.nspname = 'pg_catalog' then b.typname::text end as base,
    bn.nspname::text as base_schema,
    peeled.is_array as "array", d.typtype = 'd' as domain,
    array(select enumlabel::text from pg_catalog.pg_enum where enumtypid = b.oid order by enumsortorder) as labels,
    -- JSON could break the JSON around it, and a foreign type's own cast to JSON could fail.
    b.typtype <> 'e' and (bn.nspname <> 'pg_catalog' or b.typname in ('json', 'jsonb')) as as_text
from pg_catalog.pg_attribute a
join pg_catalog.pg_type d on d.oid = a.atttypid
join pg_catalog.pg_namespace dn on dn.oid = d.typnamespace
cross join lateral (
    with recursive layers (type, is_array, depth) as (
        select a.atttypid, false, 0
        union all
        select case when t.typtype = 'd' then t.typbasetype else t.typelem end,
            l.is_array or t.typtype <> 'd', l.depth + 1
        from layers l
        cross join lateral (select * from pg_catalog.pg_type where oid = l.type offset 0) t
        where t.typtype = 'd' or t.typsubscript = 'pg_catalog.array_subscript_handler'::regproc
    )
    select * from layers order by depth desc limit 1
) peeled
join pg_catalog.pg_type b on b.oid = peeled.type
join pg_catalog.pg_namespace bn on bn.oid = b.typnamespace
where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
