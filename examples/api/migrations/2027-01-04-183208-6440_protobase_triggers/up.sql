-- Written by `cargo protobase migrate`.
set transaction isolation level read committed;
set local lock_timeout = '5s';
select "changes".pause_writers(variadic array['"public"."tickets"']::text[]);

select "changes".admit('tickets', 'capture_tickets', 'public', 'tickets', by_search_path => true,
    visible => array['id', 'title']::text[], sensitive => array[]::text[]);

create or replace function "changes"."capture_tickets"() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off
as $body$
#variable_conflict use_variable
declare
    mode text := lower(current_setting('changes.capture', true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(current_setting('changes.chain_45a5c62241eec841', true), '');
    actor text := nullif(current_setting('changes.actor', true), '');
    role text := coalesce(nullif(current_setting('role'), 'none'), session_user);
    callers text;
    salt text;
    stretch bigint;
    total bigint;
    written bigint;
    saved text[];
    statement text;
begin
    if mode = 'off' then
        chain := set_config('changes.chain_45a5c62241eec841', left(gen_random_uuid()::text, 8) || substr(chain, 9), true);
        return null;
    end if;

    -- This block writes nothing, so it takes no subtransaction id.
    begin
        if tg_op in ('UPDATE', 'INSERT') then
            perform
            from new_rows n
            where (true
                or array_fill(n."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(n."title", null) = null::"pg_catalog"."text"[])
            limit 1001;
            get diagnostics total = row_count;
        elsif tg_op = 'DELETE' then
            perform
            from old_rows o
            where (true
                or array_fill(o."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(o."title", null) = null::"pg_catalog"."text"[])
            limit 1001;
            get diagnostics total = row_count;
        end if;
    exception when syntax_error_or_access_rule_violation or invalid_schema_name then
        null;
    end;

    -- When nothing was captured before and no other statement is under way around this one, it is
    -- the record's first write. Its place is then known without a stretch, a salt or digests.
    if total = 1 and tg_op = 'UPDATE' and chain = '' then
        -- Only here, since it copies the text of every statement around this one.
        get diagnostics callers = pg_context;
    end if;
    if strpos(callers, chr(10)) = 0 then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed)
        select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null) as changed
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."title") o_image,
                lateral (select n."id", n."title") n_image
            where not (o."id" is distinct from n."id")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            chain := set_config('changes.chain_45a5c62241eec841', 'begun', true);
            return null;
        elsif not exists (select
            from old_rows o,
                new_rows n
            where (o."id" is distinct from n."id")) then
            return null;
        end if;
    elsif total = 0 then
        return null;
    end if;

    if length(chain) <= 8 then
        chain := set_config('changes.chain_45a5c62241eec841', gen_random_uuid()::text, true);
    end if;
    salt := substr(chain, 9);
    stretch := hashtextextended(left(chain, 8) || 'b69521254a474a7b', 0);

    if total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select "changes".statements(tg_relid, tg_op, tg_level, '{"function":"capture_tickets","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"resource":"tickets","sensitive":[],"shape":"b69521254a474a7b","visible":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"},{"declared":{"name":"text","schema":"pg_catalog"},"name":"title"}]}')
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    elsif tg_op = 'INSERT' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, new, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'INSERT',
            concat('[', n."id", ']'),
            row_to_json(n_image.*)::text,
            null::text
        from new_rows n,
            lateral (select n."id", n."title") n_image;
    elsif tg_op = 'DELETE' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, old_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'DELETE',
            concat('[', o."id", ']'),
            row_to_json(o_image.*)::text,
            null::text
        from old_rows o,
            lateral (select o."id", o."title") o_image;
    elsif total = 1 then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed)
        select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null) as changed
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."title") o_image,
                lateral (select n."id", n."title") n_image
            where not (o."id" is distinct from n."id")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            return null;
        end if;
        if exists (select
            from old_rows o,
                new_rows n
            where (o."id" is distinct from n."id")) then
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, old, old_digests, changed)
            select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'DELETE',
                concat('[', o."id", ']'),
                row_to_json(o_image.*)::text,
                null::text,
                array_remove(array[
                    case when o."id" is distinct from n."id" then 'id' end,
                    case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null)
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."title") o_image
            where (o."id" is distinct from n."id");
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, new, new_digests, changed)
            select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'INSERT',
                concat('[', n."id", ']'),
                row_to_json(n_image.*)::text,
                null::text,
                array_remove(array[
                    case when o."id" is distinct from n."id" then 'id' end,
                    case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null)
            from old_rows o,
                new_rows n,
                lateral (select n."id", n."title") n_image
            where (o."id" is distinct from n."id");
        end if;
    else
        -- A large join should not spill to disk, nor leave its plan to the small ones after it.
        if total > 1000 then
            select count(*) into total from new_rows;
            saved := array[current_setting('work_mem'), current_setting('plan_cache_mode')];
            perform set_config('work_mem', '32MB', true), set_config('plan_cache_mode', 'force_custom_plan', true);
        end if;
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed)
        select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null) as changed
            from (select row_number() over () as place, r."id", r."title" from old_rows r) o
            full join (select row_number() over () as place, r."id", r."title" from new_rows r) n using (place),
                lateral (select o."id", o."title") o_image,
                lateral (select n."id", n."title") n_image
            where not (o."id" is distinct from n."id")
            offset 0
        ) p
        where p.changed <> '{}';
        get diagnostics written = row_count;
        if written < total then
            if exists (select
                from (select row_number() over () as place, r."id", r."title" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."title" from new_rows r) n using (place)
                where (o."id" is distinct from n."id")) then
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, old, old_digests, changed)
                select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'DELETE',
                    concat('[', o."id", ']'),
                    row_to_json(o_image.*)::text,
                    null::text,
                    array_remove(array[
                        case when o."id" is distinct from n."id" then 'id' end,
                        case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null)
                from (select row_number() over () as place, r."id", r."title" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."title" from new_rows r) n using (place),
                    lateral (select o."id", o."title") o_image
                where (o."id" is distinct from n."id");
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, new, new_digests, changed)
                select stretch, mode is not distinct from 'quiet', actor, role, 'tickets', 'INSERT',
                    concat('[', n."id", ']'),
                    row_to_json(n_image.*)::text,
                    null::text,
                    array_remove(array[
                        case when o."id" is distinct from n."id" then 'id' end,
                        case when o."title" is distinct from n."title" collate "C" then 'title' end]::text[], null)
                from (select row_number() over () as place, r."id", r."title" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."title" from new_rows r) n using (place),
                    lateral (select n."id", n."title") n_image
                where (o."id" is distinct from n."id");
            end if;
        end if;
        if total > 1000 then
            perform set_config('work_mem', saved[1], true), set_config('plan_cache_mode', saved[2], true);
        end if;
    end if;
    return null;
end
$body$;

create or replace function "changes"."snapshot_tickets"(
    after text, size bigint, audience text, out appended bigint, out last text)
language plpgsql security definer set search_path = pg_catalog, pg_temp
set jit = off set row_security = off set plan_cache_mode = force_custom_plan
as $body$
#variable_conflict use_variable
declare
    previous record;
    final record;
    tenant text := (select s.tenant from "changes".subscriptions s where s.name = audience);
    tenant_column text := (select c.descriptor ->> 'tenant' from "changes".resources c where c.name = 'tickets');
begin
    perform from "public"."tickets" r where (true
        or array_fill(r."id", null) = null::"pg_catalog"."int4"[]
        or array_fill(r."title", null) = null::"pg_catalog"."text"[]) limit 0 for share;
    -- A migration may have hidden a field while that waited for its lock.
    if not exists (select from "changes".resources c where c.name = 'tickets' and c.capture = '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"tickets","schema":"public","sensitive":[],"table":"tickets","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"title"}]}') then
        raise object_not_in_prerequisite_state using
            message = format('the triggers of %s were replaced meanwhile: run it again', 'tickets');
    end if;
    appended := 0;
    -- The batch's end is fixed before locking: a row whose key changes meanwhile must not move it.
    if after is null then
        select * into final from (select r."id" from "public"."tickets" r order by r."id" limit size) r
        order by r."id" desc limit 1;
    else
        select j.k0::"pg_catalog"."int4" as "id"
        from json_to_record(json_build_object('k0', after::json -> 0)) j (k0 "pg_catalog"."int4") into previous;
        select * into final from (
            select r."id" from "public"."tickets" r where (r."id") > (previous."id") order by r."id" limit size) r
        order by r."id" desc limit 1;
    end if;
    if not found then
        return;
    end if;
    last := concat('[', final."id", ']');
    if after is null then
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'tickets', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."tickets" r where (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."title") r_image
        where tenant is null or row_to_json(r_image.*) ->> tenant_column = tenant;
    else
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'tickets', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."tickets" r where (r."id") > (previous."id") and (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."title") r_image
        where tenant is null or row_to_json(r_image.*) ->> tenant_column = tenant;
    end if;
    get diagnostics appended = row_count;
end
$body$;

select "changes".drop_triggers('capture_tickets', '"public"."tickets"',
    array['tickets_changes_insert', 'tickets_changes_update', 'tickets_changes_delete', 'tickets_changes_truncate']::text[]);
create or replace trigger "tickets_changes_insert" after insert on "public"."tickets"
    referencing new table as new_rows for each statement execute function "changes"."capture_tickets"();
create or replace trigger "tickets_changes_update" after update on "public"."tickets"
    referencing old table as old_rows new table as new_rows for each statement execute function "changes"."capture_tickets"();
create or replace trigger "tickets_changes_delete" after delete on "public"."tickets"
    referencing old table as old_rows for each statement execute function "changes"."capture_tickets"();
create or replace trigger "tickets_changes_truncate" before truncate on "public"."tickets"
    for each statement execute function "changes"."capture_tickets"();
select "changes".register(
    '{"events":["created","updated","deleted"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"title","default":null,"kind":"text","name":"title","nullable":false,"sensitive":false,"was":[]}],"history":false,"key":["id"],"model":"Ticket","name":"tickets","replica":false,"row_triggers":false,"schema":null,"soft_delete":null,"table":"tickets","tenant":null}',
    '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"tickets","schema":"public","sensitive":[],"table":"tickets","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"title"}]}',
    '76041fef0acad4f3', array['capture_tickets', 'snapshot_tickets']::text[], null);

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
