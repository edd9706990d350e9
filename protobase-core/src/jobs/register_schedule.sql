insert into {jobs}.schedules as s (name, rule, next_at)
values ($1, $2, $3::timestamptz)
on conflict (name) do update set rule = excluded.rule, next_at = excluded.next_at
    where s.rule <> excluded.rule
