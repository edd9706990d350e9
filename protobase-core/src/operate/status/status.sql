-- One statement, so that the figures agree with each other.
with head as (
    select coalesce(max(last), 0) as sequence from {changes}.log
), live as (
    select * from {jobs}.leases where expires_at > statement_timestamp()
), kinds as (
    select kind, subscription,
           count(*) filter (where state = 'waiting') as waiting,
           count(*) filter (where state = 'blocked') as blocked,
           count(*) filter (where state = 'running') as running,
           count(*) filter (where state = 'dead') as dead,
           min(created_at) filter (where state <> 'dead') as oldest_created,
           min(greatest(run_at, created_at))
               filter (where state = 'waiting' and run_at <= statement_timestamp()) as oldest_due,
           max(id) filter (where last_error is not null) as last_failed
    from {jobs}.jobs
    -- Each state is named for the sake of its partial index.
    where $1 or kind = any (array(select {jobs}.delivery_kind(name) from {changes}.subscriptions))
        and (state = 'waiting' or state in ('blocked', 'dead') or state = 'running')
    group by kind, subscription
), subscriptions as (
    select s.name, s.pattern, s.paused, s.cursor,
           {changes}.count_between(s.cursor, head.sequence) as backlog,
           {worker} as worker,
           least(k.oldest_created, (
               select created_at from {changes}.log where last > s.cursor order by last limit 1
           )) as oldest_pending,
           coalesce(s.last_error, (select last_error from {jobs}.jobs where id = k.last_failed)) as last_error,
           s.last_error_at,
           coalesce(to_json(k), '{}') as jobs
    from {changes}.subscriptions s
    cross join head
    left join kinds k on k.subscription = s.name
)
select json_build_object(
    'at', statement_timestamp(),
    'workers', array(
        select json_build_object(
            'holder', holder,
            'since', acquired_at,
            'problems', problems,
            'dispatching', holder in (select holder from live where purpose = 'dispatch'))
        from live where purpose = 'worker' order by acquired_at),
    'outbox', (
        select json_build_object('rows', count(*), 'oldest', min(dispatch_after)) from {changes}.outbox where $1),
    'log', json_build_object(
        'first', (select first from {changes}.log order by last limit 1),
        'last', (select sequence from head),
        'oldest', (select created_at from {changes}.log order by last limit 1),
        'bytes', pg_total_relation_size('{changes}.log'),
        'pinned_by', (select name from subscriptions where backlog > 0 order by cursor, name limit 1)),
    'subscriptions', array(select to_json(s) from subscriptions s order by name),
    'jobs', array(
        select json_build_object('kind', kind, 'jobs', k, 'oldest_due', oldest_due)
        from kinds k
        where not exists (select from subscriptions s where s.name = k.subscription)
        order by kind),
    'backfills', array(
        select json_build_object(
            'resource', resource, 'subscription', nullif(audience, ''), 'rows', rows, 'updated_at', updated_at)
        from {changes}.backfills order by resource, audience)
)::text
