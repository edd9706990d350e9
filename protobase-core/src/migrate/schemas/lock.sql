declare
    patience interval := coalesce(nullif(current_setting('{prefix}.lock_timeout', true), ''), '15s');
    deadline timestamptz := clock_timestamp() + patience;
    before text := current_setting('lock_timeout');
    -- Where one schema has had the step, some may be gone.
    tables text[] := array(select name from unnest({tables}) name where to_regclass(name) is not null);
    busy text;
begin
    if {done} then
        return;
    end if;
    -- No writer waits for this lock, and waiting for it makes autovacuum give way.
    perform set_config('lock_timeout', (extract(epoch from patience) * 1000)::bigint::text, true);
    execute format('lock table %s in share update exclusive mode', array_to_string(tables, ', '));
    -- A queued lock holds up every later writer, so each try is short, and ends before a deadlock aborts anyone.
    perform set_config('lock_timeout', '150ms', true);
    loop
        begin
            foreach busy in array tables loop
                execute format('lock table %s', busy);
            end loop;
            exit;
        exception when lock_not_available or deadlock_detected then
            if clock_timestamp() >= deadline then
                raise lock_not_available using message = format(
                    'lock timeout: a long transaction is using %s. Nothing is lost; run the migration again', busy);
            end if;
        end;
        perform pg_sleep(0.2);
    end loop;
    perform set_config('lock_timeout', before, true);
end
