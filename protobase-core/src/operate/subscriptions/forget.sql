with subscription as (
    delete from {changes}.subscriptions where name = $1
), backfills as (
    delete from {changes}.backfills where audience = $1
), jobs as (
    delete from {jobs}.jobs where subscription = $1 returning 1
)
select count(*)::text from jobs
