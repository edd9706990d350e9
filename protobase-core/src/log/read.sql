-- At least one segment, and more while they are small. `octet_length` does not decompress.
-- The entries are null if they have more than $2 bytes.
select first, last, case when octet_length(entries) <= $2 then entries end from (
    select s.*, sum(octet_length(entries)) over (order by last) - octet_length(entries) as bytes_before
    from (select first, last, entries from {changes}.log where last > $1 order by last limit 256) s
) s
where bytes_before < 256 * 1024
order by last
