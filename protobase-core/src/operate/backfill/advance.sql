update {changes}.backfills
set position = $4,
    rows = $5,
    in_flight = (pg_current_xact_id() || in_flight)[:$3],
    updated_at = statement_timestamp()
where resource = $1 and audience = $2
