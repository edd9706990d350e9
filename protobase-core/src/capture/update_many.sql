    else
        -- A large join should not spill to disk, nor leave its plan to the small ones after it.
        if total > {many} then
            select count(*) into total from new_rows;
            saved := array[current_setting('work_mem'), current_setting('plan_cache_mode')];
            perform set_config('work_mem', '32MB', true), set_config('plan_cache_mode', 'force_custom_plan', true);
        end if;
        {update}
        get diagnostics written = row_count;
        if written < total then
            {moved}
        end if;
        if total > {many} then
            perform set_config('work_mem', saved[1], true), set_config('plan_cache_mode', saved[2], true);
        end if;
