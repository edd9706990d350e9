-- One snapshot, since work moves from each of these places to the next in one transaction.
with kinds as (
    select unnest($2) as kind
    except select {jobs}.delivery_kind(name) from {changes}.subscriptions where paused
)
select not exists (select from {changes}.outbox)
   and not exists (select from {jobs}.unreleased)
   and not exists (select from {changes}.subscriptions
                   where name = any ($1) and not paused and cursor < (select max(last) from {changes}.log))
   and not exists (select from {jobs}.schedules join unnest($3, $4) own (name, rule) using (name, rule)
                   where next_at <= statement_timestamp() + $5)
   and not exists (select from {jobs}.jobs j join kinds using (kind)
                   where state = 'running' or (state = 'waiting' and run_at <= statement_timestamp() + $5))
