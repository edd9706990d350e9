-- A function that gained an argument is a new one to PostgreSQL. It takes over the grants of the old
-- one, which goes. A worker's role gets the functions that are new altogether.
do $$
declare
    just_written xid := (select xmin from pg_catalog.pg_proc where oid = '{changes}.fence()'::regprocedure);
    statement text;
begin
    foreach statement in array array(
        with superseded as (
            select old.oid::regprocedure as old, new.oid::regprocedure as new, old.proacl
            from pg_catalog.pg_proc old
            join pg_catalog.pg_proc new using (pronamespace, proname)
            where pronamespace in ('{changes}'::regnamespace, '{jobs}'::regnamespace)
                and new.xmin = just_written and old.xmin <> just_written
        )
        select format('grant execute on function %s to %s', new, a.grantee::regrole)
        from superseded, aclexplode(proacl) a where a.grantee <> 0
        union all
        select distinct format('drop function %s', old) from superseded
        union all
        select format('grant execute on all functions in schema {changes}, {jobs} to %s', a.grantee::regrole)
        from pg_catalog.pg_proc p, aclexplode(p.proacl) a
        where p.oid = '{jobs}.hold(bigint)'::regprocedure and a.grantee not in (0, p.proowner))
    loop
        execute statement;
    end loop;
end $$;
