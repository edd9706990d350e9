-- A dump of the schema alone has no rows.
insert into {jobs}.protobase_jobs default values on conflict do nothing;
insert into {changes}.protobase_changes default values on conflict do nothing;
update {changes}.protobase_changes
set editions = array_remove(editions, '{edition}') || '{edition}'::text, seal = {changes}.seal(null),
    incarnation = coalesce(incarnation, {changes}.incarnation());
select {changes}.hash_keys();
