-- Which of the next segments hold the text. Each statement is short, however long the log.
with next as (
    select last, strpos(entries, $3) > 0 as found
    from (select last, entries from {changes}.log where last > $1 and last <= $2 order by last limit 500) log
)
select json_build_object(
    'last', max(last),
    'found', coalesce(json_agg(last order by last) filter (where found), '[]')
)::text
from next
