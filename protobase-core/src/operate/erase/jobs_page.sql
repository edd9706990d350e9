-- The next deliveries that hold the text: at least one, and more while they are small.
select id, subscription, state = 'running', payload from (
    select j.*, sum(octet_length(payload)) over (order by id) - octet_length(payload) as bytes_before
    from (select id, subscription, state, payload from {jobs}.jobs
          where id > $1 and subscription is not null and strpos(payload, $2) > 0
          order by id limit 500 for no key update) j
) j
where bytes_before < 16 * 1024 * 1024
order by id
