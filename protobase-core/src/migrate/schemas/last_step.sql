(select coalesce(max(pg_get_expr(d.adbin, d.adrelid)::integer), (to_regclass('{marker}') is not null)::integer)
        from pg_catalog.pg_attrdef d
        join pg_catalog.pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
        where d.adrelid = to_regclass('{marker}') and a.attname = 'step')
