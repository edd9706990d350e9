-- Only one half runs. Each state is named for the sake of its partial index.
select asked from unnest($2) asked,
    lateral (select from {jobs}.jobs where "group" = {jobs}.delivery_group($1, asked) limit 1) first
union
select record from {jobs}.jobs
where $2 is null and kind = {jobs}.delivery_kind($1) and record is not null
  and (state = 'waiting' or state in ('blocked', 'dead') or state = 'running')
