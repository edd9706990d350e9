-- Written by `cargo protobase migrate`.
set transaction isolation level read committed;
set local lock_timeout = '5s';
select "changes".pause_writers(variadic array['"public"."labels"', '"public"."parcels"']::text[]);

drop function if exists "changes"."capture_parcels"() cascade;
drop function if exists "changes"."snapshot_parcels"(text, bigint, text);
select "changes".register(
    '{"events":["created","updated","deleted"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"depot","default":null,"kind":"text","name":"depot","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"n","default":null,"kind":"integer","name":"n","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"code","default":null,"kind":"other","name":"code","nullable":false,"sensitive":true,"was":[]}],"history":true,"key":["id"],"model":"Parcel","name":"parcels","replica":false,"row_triggers":false,"schema":null,"soft_delete":null,"table":"parcels","tenant":"depot"}',
    '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"parcels","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"code"}],"table":"parcels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"depot"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}',
    '7dbf5139aeab9f40', array[]::text[], null);

drop function if exists "changes"."capture_labels"() cascade;
drop function if exists "changes"."snapshot_labels"(text, bigint, text);
select "changes".register(
    '{"events":["created","updated","deleted"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"n","default":null,"kind":"integer","name":"n","nullable":false,"sensitive":false,"was":[]}],"history":false,"key":["id"],"model":"Label","name":"labels","replica":false,"row_triggers":true,"schema":null,"soft_delete":null,"table":"labels","tenant":null}',
    '{"form":"rows","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"labels","schema":"public","sensitive":[],"table":"labels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}',
    '538502eeb78f46c5', array[]::text[], null);

select "changes".cover_partitions();

-- PostgreSQL lets everyone run a new function, and default privileges may name further roles.
-- Whoever could attach a trigger function to a table of their own could forge changes.
do $$
declare
    granted record;
begin
    for granted in
        select distinct p.oid::regprocedure as function, a.grantee
        from pg_catalog.pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) a
        where p.pronamespace in ('"changes"'::regnamespace, '"jobs"'::regnamespace) and a.grantee <> p.proowner
            and (a.grantee = 0 or p.prorettype = 'trigger'::regtype
                or not has_schema_privilege(a.grantee, p.pronamespace, 'usage'))
    loop
        execute format('revoke all on routine %s from %s', granted.function,
            case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end);
    end loop;
end $$;

select "changes".scrub();
