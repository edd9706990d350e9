jsonb_build_object(
        'step', {last_step},
        'rows', (select coalesce(jsonb_agg(m), '[]') from {marker} m))
