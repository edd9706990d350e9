#variable_conflict use_variable
declare
    previous record;
    final record;
    tenant text := (select s.tenant from {changes}.subscriptions s where s.name = audience);
    tenant_column text := (select c.descriptor ->> 'tenant' from {changes}.resources c where c.name = {resource});
begin
    perform from {relation} r where {guard} limit 0 for share;
    -- A migration may have hidden a field while that waited for its lock.
    if not exists (select from {changes}.resources c where c.name = {resource} and c.capture = {capture}) then
        raise object_not_in_prerequisite_state using
            message = format('the triggers of %s were replaced meanwhile: run it again', {resource});
    end if;
    appended := 0;
    -- The batch's end is fixed before locking: a row whose key changes meanwhile must not move it.
    if after is null then
        select * into final from (select {key_columns} from {relation} r order by {ascending} limit size) r
        order by {descending} limit 1;
    else
        {parse_after} into previous;
        select * into final from (
            select {key_columns} from {relation} r where {beyond_previous} order by {ascending} limit size) r
        order by {descending} limit 1;
    end if;
    if not found then
        return;
    end if;
    last := {final_key};
    if after is null then
        {append_first}
    else
        {append_next}
    end if;
    get diagnostics appended = row_count;
end
