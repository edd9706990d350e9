-- $1 holds the names of the tables of interest.
with functions as (
{seals}
), triggers as not materialized (
    select t.tgrelid, json_build_object(
        'name', t.tgname,
        'function', (select p.proname from pg_catalog.pg_proc p
            where p.oid = t.tgfoid and p.pronamespace = to_regnamespace('{changes}')),
        'kind', t.tgtype,
        'enabled', t.tgenabled,
        'restricted', t.tgqual is not null or t.tgattr::text <> '' or t.tgdeferrable,
        'old_table', t.tgoldtable,
        'new_table', t.tgnewtable) as trigger
    from pg_catalog.pg_trigger t
    where t.tgconstrrelid = 0
), tables as (
    select c.oid as relation, c.relname, c.relkind, n.nspname
    from pg_catalog.pg_class c
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and c.relpersistence <> 't' and (
        c.relname = any ($1::text[]::name[])
        or c.oid in (select t.tgrelid from pg_catalog.pg_trigger t join functions f on f.oid = t.tgfoid
            where t.tgparentid = 0 and t.tgtype & 32 = 0))
)
select json_build_object(
    'catalog', {catalog},
    'jobs', {jobs_marker},
    'functions', array(
        select json_build_object('name', name, 'generated', generated, 'seal', seal,
            'definition', case when $2 then pg_get_functiondef(oid) else '' end)
        from functions order by oid),
    'tables', array(
        select json_build_object(
            'schema', nspname,
            'name', relname,
            'visible', pg_table_is_visible(relation),
            'kind', relkind,
            'is_child', exists (select from pg_catalog.pg_inherits where inhrelid = relation),
            'has_children', exists (select from pg_catalog.pg_inherits where inhparent = relation),
            'triggers', array(select trigger from triggers where tgrelid = relation),
            -- Unlike pg_partition_tree, this locks no partition.
            'partitions', array(
                with recursive below (partition) as (
                    select inhrelid from pg_catalog.pg_inherits where inhparent = relation and relkind = 'p'
                    union all
                    select inhrelid from pg_catalog.pg_inherits join below on inhparent = partition
                )
                select json_build_object('name', partition::regclass::text,
                    'triggers', array(select trigger from triggers where tgrelid = partition))
                from below order by partition),
            'unique_keys', array(
                select json_build_object('deferrable', not i.indimmediate, 'columns', array(
                    select attname from pg_catalog.pg_attribute
                    where attrelid = relation and attnum = any (i.indkey[0:i.indnkeyatts - 1])))
                from pg_catalog.pg_index i
                where i.indrelid = relation and i.indisunique and i.indisvalid
                    and i.indpred is null and i.indexprs is null),
            'columns', array(
                select to_jsonb(c) || jsonb_build_object(
                    -- Under a constraint that is NOT VALID, which PostgreSQL 18 allows, older rows can be null.
                    'not_null', a.attnotnull and not exists (select from pg_catalog.pg_constraint
                            where conrelid = relation and contype = 'n' and conkey = array[a.attnum] and not convalidated)
                        or (select typnotnull from pg_catalog.pg_type where oid = a.atttypid),
                    'is_virtual', a.attgenerated = 'v',
                    'modifiers', case when c.base in ('numeric', 'bpchar') and a.atttypmod >= 0
                        then string_to_array(substring(format_type(a.atttypid, a.atttypmod) from '[(](.*)[)]'), ',')::int[]
                        else '{}' end,
                    'constant', (
                        select format('((%s)::%s)', pg_get_expr(d.adbin, d.adrelid), format_type(a.atttypid, a.atttypmod))
                        from pg_catalog.pg_attrdef d
                        where $2 and d.adrelid = relation and d.adnum = a.attnum and a.attgenerated = ''
                            and d.adbin::text !~ '[{](SQLVALUEFUNCTION|NEXTVALUEEXPR|COERCEVIAIO) '
                            and not exists (
                                select from regexp_matches(d.adbin::text, ':(?:op)?funcid ([0-9]+)', 'g') called
                                join pg_catalog.pg_proc p on p.oid = called[1]::oid and p.provolatile <> 'i')))
                from (
{columns}
                ) c
                join pg_catalog.pg_attribute a on a.attrelid = relation and a.attnum = c.attnum))
        from tables)
)::text
