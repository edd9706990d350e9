-- A segment is stored after its changes were written, so none before `since` holds one from $1 on.
select json_build_object(
    'first', coalesce((select first from {changes}.log order by last limit 1), 1),
    'last', coalesce((select max(last) from {changes}.log), 0),
    'oldest', (select created_at from {changes}.log order by last limit 1),
    'since', (select min(first) from {changes}.log where created_at >= $1)
)::text
