-- A starting worker's rule wins. Later it comes back if the worker that replaced it is gone.
insert into {jobs}.schedules (name, rule, next_at)
select $1, $2, $3::timestamptz
where not exists (
    select from {jobs}.schedules s
    where s.name = $1
      and (s.rule = $2 or (not $4 and exists (
          select from {jobs}.offers o where o.purpose = 'schedule' and (o.name, o.rule) = (s.name, s.rule)))))
on conflict (name) do update set rule = excluded.rule, next_at = excluded.next_at
    where schedules.rule <> excluded.rule
