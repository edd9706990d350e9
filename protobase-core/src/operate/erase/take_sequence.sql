insert into {changes}.log (first, last, entries)
select head + 1, head + 1, '' from {changes}.resume_numbering() head
returning last, (extract(epoch from created_at) * 1000000)::bigint
