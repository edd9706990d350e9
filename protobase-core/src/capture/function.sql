#variable_conflict use_variable
declare
    mode text := lower(current_setting({capture_setting}, true) collate "C");
    -- Eight characters that name the stretch, then the salt. It ends with the transaction.
    chain text := coalesce(
        nullif(current_setting({chain_setting}, true), ''),
        set_config({chain_setting}, gen_random_uuid()::text, true));
    salt text := substr(chain, 9);
    stretch bigint := hashtextextended(left(chain, 8) || {shape}, 0);
    actor text := nullif(current_setting({actor_setting}, true), '');
    role text := {role};
    total bigint;
    written bigint;
    saved text[];
    statement text;
begin
    if mode = 'off' then
        perform set_config({chain_setting}, left(gen_random_uuid()::text, 8) || salt, true);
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

    if total = 1 and tg_op = 'UPDATE' then
        {update_one}
    elsif total > 0 and tg_op = 'INSERT' then
        {insert}
    elsif total > 0 and tg_op = 'DELETE' then
        {delete}{update_many}
    elsif total is null then
        -- A TRUNCATE, or a column was renamed, dropped or retyped since this was generated.
        for statement in
            select {changes}.statements(tg_relid, tg_op, tg_level, {listing})
        loop
            execute statement using chain, salt, mode, old, new;
        end loop;
    end if;
    return null;
end
