    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '{schema}'::regnamespace and earlier = '{}'
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '{schema}'::regnamespace and oid <> all (earlier)
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
    -- What a role may do with every earlier table, or every earlier sequence, it may do with the new ones.
    for granted in
        select case new.relkind when 'S' then 'sequence ' else 'table ' end || new.oid::regclass as object,
            a.grantee, a.privilege_type
        from pg_catalog.pg_class new
        join pg_catalog.pg_class old on old.oid = any (earlier) and old.relkind = new.relkind
        cross join aclexplode(coalesce(old.relacl, acldefault(translate(old.relkind, 'S', 's')::"char", old.relowner))) a
        where new.relnamespace = '{schema}'::regnamespace and new.oid <> all (earlier) and new.relkind in ('r', 'S')
            and a.grantee not in (0, new.relowner)
        group by new.oid, new.relkind, a.grantee, a.privilege_type
        having count(distinct old.oid) = (
            select count(*) from pg_catalog.pg_class where oid = any (earlier) and relkind = new.relkind)
    loop
        execute format('grant %s on %s to %s', granted.privilege_type, granted.object, granted.grantee::regrole);
    end loop;
