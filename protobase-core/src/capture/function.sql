#variable_conflict use_variable
declare
    mode text := lower(current_setting({capture_setting}, true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(current_setting({chain_setting}, true), '');
    actor text := nullif(current_setting({actor_setting}, true), '');
    role text := {role};
    callers text;
    salt text;
    stretch bigint;
    total bigint;
    written bigint;
    saved text[];
    statement text;
begin
    if mode = 'off' then
        chain := set_config({chain_setting}, left(gen_random_uuid()::text, 8) || substr(chain, 9), true);
        return null;
    end if;

    -- This block writes nothing, so it takes no subtransaction id.
    begin
        if tg_op in ('UPDATE', 'INSERT') then
            {count_new}
        elsif tg_op = 'DELETE' then
            {count_old}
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
        {update_first}
        if found then
            chain := set_config({chain_setting}, 'begun', true);
            return null;
        elsif not {any_unusual} then
            return null;
        end if;
    elsif total = 0 then
        return null;
    end if;

    if length(chain) <= 8 then
        chain := set_config({chain_setting}, gen_random_uuid()::text, true);
    end if;
    salt := substr(chain, 9);
    stretch := hashtextextended(left(chain, 8) || {shape}, 0);

    if total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select {changes}.statements(tg_relid, tg_op, tg_level, {listing})
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    elsif tg_op = 'INSERT' then
        {insert}
    elsif tg_op = 'DELETE' then
        {delete}
    elsif total = 1 then
        {update_one}
        if found then
            return null;
        end if;
        {moved_one}{update_many}
    end if;
    return null;
end
