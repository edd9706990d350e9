-- Written by `cargo protobase migrate`.
set transaction isolation level read committed;
set local lock_timeout = '5s';
select "changes".pause_writers(variadic array['"public"."orders"']::text[]);

drop function if exists "changes"."capture_orders"() cascade;
drop function if exists "changes"."snapshot_orders"(text, bigint, text);
select "changes".register(
    '{"events":["created","updated","deleted","undeleted","large","statusChanged","refundAccountChanged","reopened","rush"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"number","default":null,"kind":"text","name":"number","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"status","default":null,"kind":"text","name":"status","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"total","default":null,"kind":"decimal","name":"total","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"notes","default":null,"kind":"text","name":"notes","nullable":true,"sensitive":false,"was":[]},{"array":false,"column":"iban","default":null,"kind":"other","name":"iban","nullable":false,"sensitive":true,"was":[]},{"array":false,"column":"deleted_at","default":null,"kind":"timestamp","name":"deleted_at","nullable":true,"sensitive":false,"was":[]}],"history":true,"key":["id"],"model":"Order","name":"orders","replica":false,"row_triggers":false,"schema":null,"soft_delete":"deleted_at","table":"orders","tenant":null}',
    '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"orders","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"iban"}],"table":"orders","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"number"},{"array":false,"as_text":false,"base":"enum","base_schema":"public","declared":{"name":"order_status","schema":"public"},"domain":false,"labels":["open","paid","shipped","cancelled"],"name":"status"},{"array":false,"as_text":false,"base":"numeric","base_schema":"pg_catalog","declared":{"name":"numeric","schema":"pg_catalog"},"domain":false,"name":"total"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"notes"},{"array":false,"as_text":false,"base":"timestamptz","base_schema":"pg_catalog","declared":{"name":"timestamptz","schema":"pg_catalog"},"domain":false,"name":"deleted_at"}]}',
    '93e3aceb69c7cbe5', array[]::text[], null);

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

select "changes".hash_keys();
