select set_config('statement_timeout', '0', true),
    -- Only PostgreSQL 17 and later have it.
    case when current_setting('transaction_timeout', true) is not null
        then set_config('transaction_timeout', '0', true) end,
    -- A session counts as idle while it receives a statement. One that takes a lock shortens this again.
    set_config('idle_in_transaction_session_timeout', '60s', true),
    -- Any other plan holds copies of the arguments.
    set_config('plan_cache_mode', 'force_generic_plan', true)
