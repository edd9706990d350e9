-- Oldest first and bounded. The newest segment stays, since it carries the sequence.
delete from {changes}.log
where last = any (array(
    select last from (select last, created_at from {changes}.log order by last limit 1000) oldest
    where created_at < statement_timestamp() + $2 - make_interval(secs => $1)
      and last < (select max(last) from {changes}.log)
      and last <= all (select cursor from {changes}.subscriptions)))
