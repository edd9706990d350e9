-- PostgreSQL lets everyone run a new function, and default privileges may name further roles.
-- Whoever could attach a trigger function to a table of their own could forge changes.
do $$
declare
    granted record;
begin
    for granted in
        select distinct p.oid::regprocedure as function, a.grantee
        from pg_catalog.pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) a
        where p.pronamespace in ('{changes}'::regnamespace, '{jobs}'::regnamespace) and a.grantee <> p.proowner
            and (a.grantee = 0 or p.prorettype = 'trigger'::regtype
                or not has_schema_privilege(a.grantee, p.pronamespace, 'usage'))
    loop
        execute format('revoke all on routine %s from %s', granted.function,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
end $$;
