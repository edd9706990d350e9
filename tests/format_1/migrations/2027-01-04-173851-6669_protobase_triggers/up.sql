-- Written by `cargo protobase migrate`.
set transaction isolation level read committed;
set local lock_timeout = '5s';
select "changes".pause_writers(variadic array['"public"."labels"', '"public"."parcels"']::text[]);

create or replace function "changes"."capture_labels"() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp
as $body$
#variable_conflict use_variable
declare
    mode text := lower(current_setting('changes.capture', true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(current_setting('changes.chain_d772ebb4590212c6', true), '');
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
        chain := set_config('changes.chain_d772ebb4590212c6', left(gen_random_uuid()::text, 8) || substr(chain, 9), true);
        return null;
    end if;

    -- This block writes nothing, so it takes no subtransaction id.
    begin
        if tg_op in ('UPDATE', 'INSERT') then
            total := least(1, cardinality(array[new."id" is null, new."n" is null,
            (true
                or array_fill(new."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(new."n", null) = null::"pg_catalog"."int4"[])]));
        elsif tg_op = 'DELETE' then
            total := least(1, cardinality(array[old."id" is null, old."n" is null,
            (true
                or array_fill(old."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(old."n", null) = null::"pg_catalog"."int4"[])]));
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
        select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', new."id", ']') as key,
                old_image.*::record as before,
                new_image.*::record as after,
                array_remove(array[
                    case when old."n" is distinct from new."n" then 'n' end]::text[], null) as changed
            from lateral (select old."id", old."n") old_image,
                lateral (select new."id", new."n") new_image
            where not (old."id" is distinct from new."id")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            chain := set_config('changes.chain_d772ebb4590212c6', 'begun', true);
            return null;
        elsif not exists (select
            where (old."id" is distinct from new."id")) then
            return null;
        end if;
    elsif total = 0 then
        return null;
    end if;

    if length(chain) <= 8 then
        chain := set_config('changes.chain_d772ebb4590212c6', gen_random_uuid()::text, true);
    end if;
    salt := substr(chain, 9);
    stretch := hashtextextended(left(chain, 8) || '79734450f65e155c', 0);

    if total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select "changes".statements(tg_relid, tg_op, tg_level, '{"function":"capture_labels","key":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"}],"resource":"labels","sensitive":[],"shape":"79734450f65e155c","visible":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"},{"declared":{"name":"int4","schema":"pg_catalog"},"name":"n"}]}')
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    elsif tg_op = 'INSERT' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, new, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'INSERT',
            concat('[', new."id", ']'),
            row_to_json(new_image.*)::text,
            null::text
        from lateral (select new."id", new."n") new_image;
    elsif tg_op = 'DELETE' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, old_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'DELETE',
            concat('[', old."id", ']'),
            row_to_json(old_image.*)::text,
            null::text
        from lateral (select old."id", old."n") old_image;
    elsif total = 1 then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed)
        select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', new."id", ']') as key,
                old_image.*::record as before,
                new_image.*::record as after,
                array_remove(array[
                    case when old."n" is distinct from new."n" then 'n' end]::text[], null) as changed
            from lateral (select old."id", old."n") old_image,
                lateral (select new."id", new."n") new_image
            where not (old."id" is distinct from new."id")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            return null;
        end if;
        if exists (select
            where (old."id" is distinct from new."id")) then
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, old, old_digests)
            select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'DELETE',
                concat('[', old."id", ']'),
                row_to_json(old_image.*)::text,
                null::text
            from lateral (select old."id", old."n") old_image
            where (old."id" is distinct from new."id");
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, new, new_digests)
            select stretch, mode is not distinct from 'quiet', actor, role, 'labels', 'INSERT',
                concat('[', new."id", ']'),
                row_to_json(new_image.*)::text,
                null::text
            from lateral (select new."id", new."n") new_image
            where (old."id" is distinct from new."id");
        end if;
    end if;
    return null;
end
$body$;

create or replace function "changes"."snapshot_labels"(
    after text, size bigint, audience text, out appended bigint, out last text)
language plpgsql security definer set search_path = pg_catalog, pg_temp
set jit = off set row_security = off set plan_cache_mode = force_custom_plan
as $body$
#variable_conflict use_variable
declare
    previous record;
    final record;
begin
    perform from "public"."labels" r where (true
        or array_fill(r."id", null) = null::"pg_catalog"."int4"[]
        or array_fill(r."n", null) = null::"pg_catalog"."int4"[]) limit 0 for share;
    -- A migration may have hidden a field while that waited for its lock.
    if not exists (select from "changes".resources c where c.name = 'labels' and c.capture = '{"form":"rows","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"labels","schema":"public","sensitive":[],"table":"labels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}') then
        raise object_not_in_prerequisite_state using
            message = format('the triggers of %s were replaced meanwhile: run it again', 'labels');
    end if;
    appended := 0;
    -- The batch's end is fixed before locking: a row whose key changes meanwhile must not move it.
    if after is null then
        select * into final from (select r."id" from "public"."labels" r order by r."id" limit size) r
        order by r."id" desc limit 1;
    else
        select j.k0::"pg_catalog"."int4" as "id"
        from json_to_record(json_build_object('k0', after::json -> 0)) j (k0 "pg_catalog"."int4") into previous;
        select * into final from (
            select r."id" from "public"."labels" r where (r."id") > (previous."id") order by r."id" limit size) r
        order by r."id" desc limit 1;
    end if;
    if not found then
        return;
    end if;
    last := concat('[', final."id", ']');
    if after is null then
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'labels', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."labels" r where (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."n") r_image;
    else
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'labels', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."labels" r where (r."id") > (previous."id") and (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."n") r_image;
    end if;
    get diagnostics appended = row_count;
end
$body$;

select "changes".drop_triggers('capture_labels', '"public"."labels"',
    array['labels_changes', 'labels_changes_update', 'labels_changes_truncate']::text[]);
create or replace trigger "labels_changes" after insert or delete on "public"."labels"
    for each row execute function "changes"."capture_labels"();
create or replace trigger "labels_changes_update" after update on "public"."labels"
    for each row execute function "changes"."capture_labels"();
create or replace trigger "labels_changes_truncate" before truncate on "public"."labels"
    for each statement execute function "changes"."capture_labels"();
select "changes".register(
    '{"events":["created","updated","deleted"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"n","default":null,"kind":"integer","name":"n","nullable":false,"sensitive":false,"was":[]}],"history":false,"key":["id"],"model":"Label","name":"labels","replica":false,"row_triggers":true,"schema":null,"soft_delete":null,"table":"labels","tenant":null}',
    '{"form":"rows","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"labels","schema":"public","sensitive":[],"table":"labels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}',
    '538502eeb78f46c5', array['capture_labels', 'snapshot_labels']::text[], null);

create or replace function "changes"."capture_parcels"() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off
as $body$
#variable_conflict use_variable
declare
    mode text := lower(current_setting('changes.capture', true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(current_setting('changes.chain_6adbb9af93f6481d', true), '');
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
        chain := set_config('changes.chain_6adbb9af93f6481d', left(gen_random_uuid()::text, 8) || substr(chain, 9), true);
        return null;
    end if;

    -- This block writes nothing, so it takes no subtransaction id.
    begin
        if tg_op in ('UPDATE', 'INSERT') then
            perform
            from new_rows n
            where (true
                or array_fill(n."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(n."depot", null) = null::"pg_catalog"."text"[]
                or array_fill(n."n", null) = null::"pg_catalog"."int4"[]
                or array_fill(n."code", null) = null::"pg_catalog"."text"[])
            limit 1001;
            get diagnostics total = row_count;
        elsif tg_op = 'DELETE' then
            perform
            from old_rows o
            where (true
                or array_fill(o."id", null) = null::"pg_catalog"."int4"[]
                or array_fill(o."depot", null) = null::"pg_catalog"."text"[]
                or array_fill(o."n", null) = null::"pg_catalog"."int4"[]
                or array_fill(o."code", null) = null::"pg_catalog"."text"[])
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
        select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."depot" is distinct from n."depot" collate "C" then 'depot' end,
                    case when o."n" is distinct from n."n" then 'n' end]::text[], null) as changed
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."depot", o."n") o_image,
                lateral (select n."id", n."depot", n."n") n_image
            where not (o."id" is distinct from n."id"
                or o."code" is distinct from n."code" collate "C")
            offset 0
        ) p
        where p.changed <> '{}';
        if found then
            chain := set_config('changes.chain_6adbb9af93f6481d', 'begun', true);
            return null;
        elsif not exists (select
            from old_rows o,
                new_rows n
            where (o."id" is distinct from n."id"
                or o."code" is distinct from n."code" collate "C")) then
            return null;
        end if;
    elsif total = 0 then
        return null;
    end if;

    if length(chain) <= 8 then
        chain := set_config('changes.chain_6adbb9af93f6481d', gen_random_uuid()::text, true);
    end if;
    salt := substr(chain, 9);
    stretch := hashtextextended(left(chain, 8) || '5d62b923ed224611', 0);

    if total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select "changes".statements(tg_relid, tg_op, tg_level, '{"function":"capture_parcels","key":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"}],"resource":"parcels","sensitive":[{"declared":{"name":"text","schema":"pg_catalog"},"name":"code"}],"shape":"5d62b923ed224611","visible":[{"declared":{"name":"int4","schema":"pg_catalog"},"name":"id"},{"declared":{"name":"text","schema":"pg_catalog"},"name":"depot"},{"declared":{"name":"int4","schema":"pg_catalog"},"name":"n"}]}')
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    elsif tg_op = 'INSERT' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, new, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'INSERT',
            concat('[', n."id", ']'),
            row_to_json(n_image.*)::text,
            concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || n."code"::text), 'SQL_ASCII')), 'base64'), '"}')
        from new_rows n,
            lateral (select n."id", n."depot", n."n") n_image;
    elsif tg_op = 'DELETE' then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, old_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'DELETE',
            concat('[', o."id", ']'),
            row_to_json(o_image.*)::text,
            concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'code', '=' || o."code"::text), 'SQL_ASCII')), 'base64'), '"}')
        from old_rows o,
            lateral (select o."id", o."depot", o."n") o_image;
    elsif total = 1 then
        insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
            key, old, new, changed, old_digests, new_digests)
        select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed, p.old_digests, p.new_digests
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."depot" is distinct from n."depot" collate "C" then 'depot' end,
                    case when o."n" is distinct from n."n" then 'n' end,
                    case when o."code" is distinct from n."code" collate "C" then 'code' end]::text[], null) as changed,
                concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || o."code"::text), 'SQL_ASCII')), 'base64'), '"}') as old_digests,
                case when (o."code" is distinct from n."code" collate "C") then concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || n."code"::text), 'SQL_ASCII')), 'base64'), '"}') end as new_digests
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."depot", o."n") o_image,
                lateral (select n."id", n."depot", n."n") n_image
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
                key, old, old_digests)
            select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'DELETE',
                concat('[', o."id", ']'),
                row_to_json(o_image.*)::text,
                concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'code', '=' || o."code"::text), 'SQL_ASCII')), 'base64'), '"}')
            from old_rows o,
                new_rows n,
                lateral (select o."id", o."depot", o."n") o_image
            where (o."id" is distinct from n."id");
            insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                key, new, new_digests)
            select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'INSERT',
                concat('[', n."id", ']'),
                row_to_json(n_image.*)::text,
                concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || n."code"::text), 'SQL_ASCII')), 'base64'), '"}')
            from old_rows o,
                new_rows n,
                lateral (select n."id", n."depot", n."n") n_image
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
        select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'UPDATE',
            p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed, p.old_digests, p.new_digests
        from (
            select concat('[', n."id", ']') as key,
                o_image.*::record as before,
                n_image.*::record as after,
                array_remove(array[
                    case when o."depot" is distinct from n."depot" collate "C" then 'depot' end,
                    case when o."n" is distinct from n."n" then 'n' end,
                    case when o."code" is distinct from n."code" collate "C" then 'code' end]::text[], null) as changed,
                concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || o."code"::text), 'SQL_ASCII')), 'base64'), '"}') as old_digests,
                case when (o."code" is distinct from n."code" collate "C") then concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || n."code"::text), 'SQL_ASCII')), 'base64'), '"}') end as new_digests
            from (select row_number() over () as place, r."id", r."depot", r."n", r."code" from old_rows r) o
            full join (select row_number() over () as place, r."id", r."depot", r."n", r."code" from new_rows r) n using (place),
                lateral (select o."id", o."depot", o."n") o_image,
                lateral (select n."id", n."depot", n."n") n_image
            where not (o."id" is distinct from n."id")
            offset 0
        ) p
        where p.changed <> '{}';
        get diagnostics written = row_count;
        if written < total then
            if exists (select
                from (select row_number() over () as place, r."id", r."depot", r."n", r."code" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."depot", r."n", r."code" from new_rows r) n using (place)
                where (o."id" is distinct from n."id")) then
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, old, old_digests)
                select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'DELETE',
                    concat('[', o."id", ']'),
                    row_to_json(o_image.*)::text,
                    concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', o."id", ']'), 'code', '=' || o."code"::text), 'SQL_ASCII')), 'base64'), '"}')
                from (select row_number() over () as place, r."id", r."depot", r."n", r."code" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."depot", r."n", r."code" from new_rows r) n using (place),
                    lateral (select o."id", o."depot", o."n") o_image
                where (o."id" is distinct from n."id");
                insert into "changes".outbox (stretch, quiet, actor, database_role, resource, op,
                    key, new, new_digests)
                select stretch, mode is not distinct from 'quiet', actor, role, 'parcels', 'INSERT',
                    concat('[', n."id", ']'),
                    row_to_json(n_image.*)::text,
                    concat('{"code":"', encode(sha256(convert_to(concat(salt, concat('[', n."id", ']'), 'code', '=' || n."code"::text), 'SQL_ASCII')), 'base64'), '"}')
                from (select row_number() over () as place, r."id", r."depot", r."n", r."code" from old_rows r) o
                full join (select row_number() over () as place, r."id", r."depot", r."n", r."code" from new_rows r) n using (place),
                    lateral (select n."id", n."depot", n."n") n_image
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

create or replace function "changes"."snapshot_parcels"(
    after text, size bigint, audience text, out appended bigint, out last text)
language plpgsql security definer set search_path = pg_catalog, pg_temp
set jit = off set row_security = off set plan_cache_mode = force_custom_plan
as $body$
#variable_conflict use_variable
declare
    previous record;
    final record;
begin
    perform from "public"."parcels" r where (true
        or array_fill(r."id", null) = null::"pg_catalog"."int4"[]
        or array_fill(r."depot", null) = null::"pg_catalog"."text"[]
        or array_fill(r."n", null) = null::"pg_catalog"."int4"[]
        or array_fill(r."code", null) = null::"pg_catalog"."text"[]) limit 0 for share;
    -- A migration may have hidden a field while that waited for its lock.
    if not exists (select from "changes".resources c where c.name = 'parcels' and c.capture = '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"parcels","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"code"}],"table":"parcels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"depot"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}') then
        raise object_not_in_prerequisite_state using
            message = format('the triggers of %s were replaced meanwhile: run it again', 'parcels');
    end if;
    appended := 0;
    -- The batch's end is fixed before locking: a row whose key changes meanwhile must not move it.
    if after is null then
        select * into final from (select r."id" from "public"."parcels" r order by r."id" limit size) r
        order by r."id" desc limit 1;
    else
        select j.k0::"pg_catalog"."int4" as "id"
        from json_to_record(json_build_object('k0', after::json -> 0)) j (k0 "pg_catalog"."int4") into previous;
        select * into final from (
            select r."id" from "public"."parcels" r where (r."id") > (previous."id") order by r."id" limit size) r
        order by r."id" desc limit 1;
    end if;
    if not found then
        return;
    end if;
    last := concat('[', final."id", ']');
    if after is null then
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'parcels', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."parcels" r where (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."depot", r."n") r_image;
    else
        insert into "changes".outbox (database_role, resource, op, audience, key, new)
        select coalesce(nullif(current_setting('role'), 'none'), session_user), 'parcels', 'SNAPSHOT', audience,
            concat('[', r."id", ']'), row_to_json(r_image.*)::text
        from (select * from "public"."parcels" r where (r."id") > (previous."id") and (r."id") <= (final."id") order by r."id" for share) r,
            lateral (select r."id", r."depot", r."n") r_image;
    end if;
    get diagnostics appended = row_count;
end
$body$;

select "changes".drop_triggers('capture_parcels', '"public"."parcels"',
    array['parcels_changes_insert', 'parcels_changes_update', 'parcels_changes_delete', 'parcels_changes_truncate']::text[]);
create or replace trigger "parcels_changes_insert" after insert on "public"."parcels"
    referencing new table as new_rows for each statement execute function "changes"."capture_parcels"();
create or replace trigger "parcels_changes_update" after update on "public"."parcels"
    referencing old table as old_rows new table as new_rows for each statement execute function "changes"."capture_parcels"();
create or replace trigger "parcels_changes_delete" after delete on "public"."parcels"
    referencing old table as old_rows for each statement execute function "changes"."capture_parcels"();
create or replace trigger "parcels_changes_truncate" before truncate on "public"."parcels"
    for each statement execute function "changes"."capture_parcels"();
select "changes".register(
    '{"events":["created","updated","deleted"],"fields":[{"array":false,"column":"id","default":null,"kind":"integer","name":"id","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"depot","default":null,"kind":"text","name":"depot","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"n","default":null,"kind":"integer","name":"n","nullable":false,"sensitive":false,"was":[]},{"array":false,"column":"code","default":null,"kind":"other","name":"code","nullable":false,"sensitive":true,"was":[]}],"history":true,"key":["id"],"model":"Parcel","name":"parcels","replica":false,"row_triggers":false,"schema":null,"soft_delete":null,"table":"parcels","tenant":"depot"}',
    '{"form":"statements","key":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"}],"replica":false,"resource":"parcels","schema":"public","sensitive":[{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"code"}],"table":"parcels","visible":[{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"id"},{"array":false,"as_text":false,"base":"text","base_schema":"pg_catalog","declared":{"name":"text","schema":"pg_catalog"},"domain":false,"name":"depot"},{"array":false,"as_text":false,"base":"int4","base_schema":"pg_catalog","declared":{"name":"int4","schema":"pg_catalog"},"domain":false,"name":"n"}]}',
    '7dbf5139aeab9f40', array['capture_parcels', 'snapshot_parcels']::text[], null);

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
