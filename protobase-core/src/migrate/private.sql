    -- The owner's default privileges may have let others in.
    for granted in
        select 'schema ' || oid::regnamespace as object, (aclexplode(nspacl)).grantee, nspowner as owner
        from pg_catalog.pg_namespace where oid = '{schema}'::regnamespace
        union
        select 'table ' || oid::regclass, (aclexplode(relacl)).grantee, relowner
        from pg_catalog.pg_class where relnamespace = '{schema}'::regnamespace
    loop
        continue when granted.grantee = granted.owner;
        execute format('revoke all on %s from %s', granted.object,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
