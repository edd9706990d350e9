-- What the manual of format 1 asks for a worker under another role.
create role app login;
grant usage on schema changes, jobs to app;
grant select, insert, update, delete, truncate on all tables in schema changes, jobs to app;
grant usage on all sequences in schema changes, jobs to app;
grant execute on all functions in schema changes, jobs to app;
alter default privileges in schema changes, jobs grant execute on functions to app;

-- And for a role that only writes and enqueues.
create role billing login;
grant usage on schema jobs to billing;
grant execute on function jobs.enqueue to billing;
grant all on parcels, labels to billing;
