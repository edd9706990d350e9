-- Written by `cargo protobase migrate`.
set transaction isolation level read committed;
set local lock_timeout = '5s';
select "changes".pause_writers(variadic array['"public"."orders"']::text[]);

select "changes".admit('orders', 'capture_orders', 'public', 'orders', by_search_path => true,
    visible => array['id', 'number', 'status', 'total', 'notes', 'deleted_at']::text[], sensitive => array['iban']::text[]);

create or replace function "changes"."capture_orders"() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off
set TimeZone = 'UTC'
as $body$
#variable_conflict use_variable
declare
    mode text := lower(current_setting('changes.capture', true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(current_setting('changes.chain_1c168adb00d208e4', true), '');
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
        chain := set_config('changes.chain_1c168adb00d208e4', left(gen_random_uuid()::text, 8) || substr(chain, 9), true);
        return null;
    end if;

    -- This block writes nothing, so it takes no subtransaction id.
    begin
        if tg_op in ('UPDATE', 'INSERT') then
            perform
            from new_rows n
            where ("changes".check_secrecy('"public"."orders"'::regclass, 'orders')
                or array_fill(n."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(n."number", null) = null::"pg_catalog"."text"[]
                or array_fill(n."status", null) = null::"public"."order_status"[]
                or array_fill(n."total", null) = null::"pg_catalog"."numeric"[]
                or array_fill(n."notes", null) = null::"pg_catalog"."text"[]
                or array_fill(n."deleted_at", null) = null::"pg_catalog"."timestamptz"[]
                or array_fill(n."iban", null) = null::"pg_catalog"."text"[])
            limit 1001;
            get diagnostics total = row_count;
        elsif tg_op = 'DELETE' then
            perform
            from old_rows o
            where ("changes".check_secrecy('"public"."orders"'::regclass, 'orders')
                or array_fill(o."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(o."number", null) = null::"pg_catalog"."text"[]
                or array_fill(o."status", null) = null::"public"."order_status"[]
                or array_fill(o."total", null) = null::"pg_catalog"."numeric"[]
                or array_fill(o."notes", null) = null::"pg_catalog"."text"[]
                or array_fill(o."deleted_at", null) = null::"pg_catalog"."timestamptz"[]
                or array_fill(o."iban", null) = null::"pg_catalog"."text"[])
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
        select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."number" is distinct from n."number" collate "C" then 'number' end,
                    case when o."status" is distinct from n."status" then 'status' end,
                    case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                    case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                    case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end]::text[], null) as changed
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image,
                lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image
            where not (o."id" is distinct from n."id"
                or o."iban" is distinct from n."iban" collate "C")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            chain := set_config('changes.chain_1c168adb00d208e4', 'begun', true);
            return null;
        elsif not exists (select
            from old_rows o,
                new_rows n
            where (o."id" is distinct from n."id"
                or o."iban" is distinct from n."iban" collate "C")) then
            return null;
        end if;
    elsif total = 0 then
        return null;
    end if;

    if length(chain) <= 8 then
        chain := set_config('changes.chain_1c168adb00d208e4', gen_random_uuid()::text, true);
    end if;
    salt := substr(chain, 9);
    stretch := hashtextextended(left(chain, 8) || 'a528d36f5172eccb', 0);

    if total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select "changes".statements(tg_relid, tg_op, tg_level, '{"function":"capture_orders","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"resource":"orders","sensitive":[{"declared":{"name":"text","schema":"pg_catalog"},"name":"iban"}],"shape":"a528d36f5172eccb","visible":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"},{"declared":{"name":"text","schema":"pg_catalog"},"name":"number"},{"declared":{"name":"order_status","schema":"public"},"name":"status"},{"declared":{"name":"numeric","schema":"pg_catalog"},"name":"total"},{"declared":{"name":"text","schema":"pg_catalog"},"name":"notes"},{"declared":{"name":"timestamptz","schema":"pg_catalog"},"name":"deleted_at"}]}')
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    elsif tg_op = 'INSERT' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, new, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'INSERT',
            concat('[', n."id", ']'),
            row_to_json(n_image.*)::text,
            concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || n."iban"::text), 'SQL_ASCII')), 'base64'), '"}')
        from new_rows n,
            lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image;
    elsif tg_op = 'DELETE' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, old_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'DELETE',
            concat('[', o."id", ']'),
            row_to_json(o_image.*)::text,
            concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'iban', '=' || o."iban"::text), 'SQL_ASCII')), 'base64'), '"}')
        from old_rows o,
            lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image;
    elsif total = 1 then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed, old_digests, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed, p.old_digests, p.new_digests
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."number" is distinct from n."number" collate "C" then 'number' end,
                    case when o."status" is distinct from n."status" then 'status' end,
                    case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                    case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                    case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end,
                    case when o."iban" is distinct from n."iban" collate "C" then 'iban' end]::text[], null) as changed,
                concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || o."iban"::text), 'SQL_ASCII')), 'base64'), '"}') as old_digests,
                case when (o."iban" is distinct from n."iban" collate "C") then concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || n."iban"::text), 'SQL_ASCII')), 'base64'), '"}') end as new_digests
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image,
                lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image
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
            select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'DELETE',
                concat('[', o."id", ']'),
                row_to_json(o_image.*)::text,
                concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'iban', '=' || o."iban"::text), 'SQL_ASCII')), 'base64'), '"}'),
                array_remove(array[
                    case when o."id" is distinct from n."id" then 'id' end,
                    case when o."number" is distinct from n."number" collate "C" then 'number' end,
                    case when o."status" is distinct from n."status" then 'status' end,
                    case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                    case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                    case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end]::text[], null)
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image
            where (o."id" is distinct from n."id");
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, new, new_digests, changed)
            select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'INSERT',
                concat('[', n."id", ']'),
                row_to_json(n_image.*)::text,
                concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || n."iban"::text), 'SQL_ASCII')), 'base64'), '"}'),
                array_remove(array[
                    case when o."id" is distinct from n."id" then 'id' end,
                    case when o."number" is distinct from n."number" collate "C" then 'number' end,
                    case when o."status" is distinct from n."status" then 'status' end,
                    case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                    case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                    case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end]::text[], null)
            from old_rows o,
                new_rows n,
                lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image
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
            key, old, new, changed, old_digests, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed, p.old_digests, p.new_digests
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."number" is distinct from n."number" collate "C" then 'number' end,
                    case when o."status" is distinct from n."status" then 'status' end,
                    case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                    case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                    case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end,
                    case when o."iban" is distinct from n."iban" collate "C" then 'iban' end]::text[], null) as changed,
                concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || o."iban"::text), 'SQL_ASCII')), 'base64'), '"}') as old_digests,
                case when (o."iban" is distinct from n."iban" collate "C") then concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || n."iban"::text), 'SQL_ASCII')), 'base64'), '"}') end as new_digests
            from (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from old_rows r) o
            full join (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from new_rows r) n using (place),
                lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image,
                lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image
            where not (o."id" is distinct from n."id")
            offset 0
        ) p
        where p.changed <> '{}';
        get diagnostics written = row_count;
        if written < total then
            if exists (select
                from (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from new_rows r) n using (place)
                where (o."id" is distinct from n."id")) then
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, old, old_digests, changed)
                select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'DELETE',
                    concat('[', o."id", ']'),
                    row_to_json(o_image.*)::text,
                    concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'iban', '=' || o."iban"::text), 'SQL_ASCII')), 'base64'), '"}'),
                    array_remove(array[
                        case when o."id" is distinct from n."id" then 'id' end,
                        case when o."number" is distinct from n."number" collate "C" then 'number' end,
                        case when o."status" is distinct from n."status" then 'status' end,
                        case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                        case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                        case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end]::text[], null)
                from (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from new_rows r) n using (place),
                    lateral (select o."id", o."number", o."status", o."total", o."notes", o."deleted_at") o_image
                where (o."id" is distinct from n."id");
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, new, new_digests, changed)
                select stretch, mode is not distinct from 'quiet', actor, role, 'orders', 'INSERT',
                    concat('[', n."id", ']'),
                    row_to_json(n_image.*)::text,
                    concat('{"iban":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'iban', '=' || n."iban"::text), 'SQL_ASCII')), 'base64'), '"}'),
                    array_remove(array[
                        case when o."id" is distinct from n."id" then 'id' end,
                        case when o."number" is distinct from n."number" collate "C" then 'number' end,
                        case when o."status" is distinct from n."status" then 'status' end,
                        case when (o."total", scale(o."total")) is distinct from (n."total", scale(n."total")) then 'total' end,
                        case when o."notes" is distinct from n."notes" collate "C" then 'notes' end,
                        case when o."deleted_at" is distinct from n."deleted_at" then 'deleted_at' end]::text[], null)
                from (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."number", r."status", r."total", r."notes", r."deleted_at", r."iban" from new_rows r) n using (place),
                    lateral (select n."id", n."number", n."status", n."total", n."notes", n."deleted_at") n_image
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

create or replace function "changes"."snapshot_orders"(
    after text, size bigint, audience text, out appended bigint, out last text)
language plpgsql security definer set search_path = pg_catalog, pg_temp
set jit = off set row_security = off set plan_cache_mode = force_custom_plan
set TimeZone = 'UTC'
as $body$
#variable_conflict use_variable
declare
    previous record;
    final record;
    tenant text := (select s.tenant from "changes".subscriptions s where s.name = audience);
    tenant_column text := (select c.descriptor ->> 'tenant' from "changes".resources c where c.name = 'orders');
begin
    perform from "public"."orders" r where ("changes".check_secrecy('"public"."orders"'::regclass, 'orders')
        or array_fill(r."id", null) = null::"pg_catalog"."int4"[]
        or array_fill(r."number", null) = null::"pg_catalog"."text"[]
        or array_fill(r."status", null) = null::"public"."order_status"[]
        or array_fill(r."total", null) = null::"pg_catalog"."numeric"[]
        or array_fill(r."notes", null) = null::"pg_catalog"."text"[]
        or array_fill(r."deleted_at", null) = null::"pg_catalog"."timestamptz"[]
        or array_fill(r."iban", null) = null::"pg_catalog"."text"[]) limit 0 for share;
    -- A migration may have hidden a field while that waited for its lock.
    if not exists (select from "changes".resources c where c.name = 'orders' and c.capture = '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"orders","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"iban"}],"table":"orders","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"number"},{"array":false,"as_text":false,"base":"enum","base_schema":"public","declared":{"name":"order_status","schema":"public"},"domain":false,"labels":["open","paid","shipped","cancelled"],"name":"status"},{"array":false,"as_text":false,"base":"numeric","base_schema":"pg_catalog","declared":{"name":"numeric","schema":"pg_catalog"},"domain":false,"name":"total"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"notes"},{"array":false,"as_text":false,"base":"timestamptz","base_schema":"pg_catalog","declared":{"name":"timestamptz","schema":"pg_catalog"},"domain":false,"name":"deleted_at"}]}') then
        raise object_not_in_prerequisite_state using
            message = format('the triggers of %s were replaced meanwhile: run it again', 'orders');
    end if;
    appended := 0;
    -- The batch's end is fixed before locking: a row whose key changes meanwhile must not move it.
    if after is null then
        select * into final from (select r."id" from "public"."orders" r order by r."id" limit size) r
        order by r."id" desc limit 1;
    else
        select j.k0::"pg_catalog"."int4" as "id"
        from json_to_record(json_build_object('k0', after::json -> 0)) j (k0 "pg_catalog"."int4") into previous;
        select * into final from (
            select r."id" from "public"."orders" r where (r."id") > (previous."id") order by r."id" limit size) r
        order by r."id" desc limit 1;
    end if;
    if not found then
        return;
    end if;
    last := concat('[', final."id", ']');
    if after is null then
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'orders', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."orders" r where (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."number", r."status", r."total", r."notes", r."deleted_at") r_image
        where tenant is null or row_to_json(r_image.*) ->> tenant_column = tenant;
    else
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'orders', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."orders" r where (r."id") > (previous."id") and (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."number", r."status", r."total", r."notes", r."deleted_at") r_image
        where tenant is null or row_to_json(r_image.*) ->> tenant_column = tenant;
    end if;
    get diagnostics appended = row_count;
end
$body$;

select "changes".drop_triggers('capture_orders', '"public"."orders"',
    array['orders_changes_insert', 'orders_changes_update', 'orders_changes_delete', 'orders_changes_truncate']::text[]);
create or replace trigger "orders_changes_insert" after insert on "public"."orders"
    referencing new table as new_rows for each statement execute function "changes"."capture_orders"();
create or replace trigger "orders_changes_update" after update on "public"."orders"
    referencing old table as old_rows new table as new_rows for each statement execute function "changes"."capture_orders"();
create or replace trigger "orders_changes_delete" after delete on "public"."orders"
    referencing old table as old_rows for each statement execute function "changes"."capture_orders"();
create or replace trigger "orders_changes_truncate" before truncate on "public"."orders"
    for each statement execute function "changes"."capture_orders"();
select "changes".register(
    '{"events":["created","updated","deleted","undeleted","large","statusChanged","refundAccountChanged","reopened","rush"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"number","default":null,"kind":"text","name":"number","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"status","default":null,"kind":"text","name":"status","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"total","default":null,"kind":"decimal","name":"total","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"notes","default":null,"kind":"text","name":"notes","nullable":true,"sensitive":false,"was":[]},{"array":false,"column":"iban","default":null,"kind":"other","name":"iban","nullable":false,"sensitive":true,"was":[]},{"array":false,"column":"deleted_at","default":null,"kind":"timestamp","name":"deleted_at","nullable":true,"sensitive":false,"was":[]}],"history":true,"key":["id"],"model":"Order","name":"orders","replica":false,"row_triggers":false,"schema":null,"soft_delete":"deleted_at","table":"orders","tenant":null}',
    '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"orders","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"iban"}],"table":"orders","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"number"},{"array":false,"as_text":false,"base":"enum","base_schema":"public","declared":{"name":"order_status","schema":"public"},"domain":false,"labels":["open","paid","shipped","cancelled"],"name":"status"},{"array":false,"as_text":false,"base":"numeric","base_schema":"pg_catalog","declared":{"name":"numeric","schema":"pg_catalog"},"domain":false,"name":"total"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"notes"},{"array":false,"as_text":false,"base":"timestamptz","base_schema":"pg_catalog","declared":{"name":"timestamptz","schema":"pg_catalog"},"domain":false,"name":"deleted_at"}]}',
    '93e3aceb69c7cbe5', array['capture_orders', 'snapshot_orders']::text[], null);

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
