-- All that a worker waits for, in one read. The arrays answer the given ones, place by place.
select {changes}.incarnation(),
       (select epoch from {changes}.protobase_changes),
       (select coalesce(max(last), 0) from {changes}.log),
       array(select coalesce((select revision from {changes}.subscriptions s where s.name = n.name), 0)
             from unnest($1) with ordinality n(name, place) order by place),
       array(select {jobs}.due_priority(kind, 2147483648, null, statement_timestamp() + $5) is not null
             from unnest($2) with ordinality k(kind, place) order by place),
       exists (select from {jobs}.schedules join unnest($3, $4) own (name, rule) using (name, rule)
               where next_at <= statement_timestamp() + $5),
       exists (select from {jobs}.leases where purpose = 'dispatch' and expires_at > statement_timestamp()),
       array(select name from {jobs}.leases where purpose = 'subscription' and expires_at > statement_timestamp())
