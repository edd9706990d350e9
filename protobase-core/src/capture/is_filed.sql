-- Whether a change of the table of the resource $1 is stored under the key $2. Unless $3 asks for
-- it, the log is not searched where history can tell.
with same_table as (
    select other.name, (own.descriptor -> 'history')::boolean as history
    from {changes}.resources own join {changes}.resources other using (origin)
    where own.name = $1
)
select exists (
    select from same_table r, lateral (
        select from {changes}.history h
        where hashtextextended(h.resource || h.key, 0) = hashtextextended(r.name || $2, 0)
            and h.resource || '' = r.name and h.key = $2
        limit 1) h)
or exists (select from {changes}.outbox where resource in (select name from same_table) and key = $2)
or (($3 or not exists (select from same_table where history)) and exists (
    select from (
        select string_to_table(entries, chr(10)) from {changes}.log where strpos(entries, $2) > 0
        union all
        select payload::json ->> 'change' from {jobs}.jobs where subscription is not null and strpos(payload, $2) > 0
    ) s (entry)
    where case when strpos(entry, $2) > 0 then
        entry::json ->> 'key' = $2 and entry::json ->> 'resource' in (select name from same_table) end))
