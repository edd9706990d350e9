-- Null once another process has finished this backfill.
select coalesce((
    select json_build_object(
        'position', position,
        'rows', rows,
        'congested', cardinality(in_flight) >= $3
            and exists (select from {changes}.outbox where transaction = in_flight[$3]))
    from {changes}.backfills
    where resource = $1 and audience = $2
    for update
), 'null')::text
