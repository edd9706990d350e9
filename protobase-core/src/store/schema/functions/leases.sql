-- Fails unless the lease is still held, and keeps it from changing hands until commit, or until it
-- has long run out. So what the caller then writes must be guarded by its own row locks too.
create or replace function {jobs}.hold(lease_token bigint) returns void
language plpgsql as $$
begin
    perform from {jobs}.leases where token = lease_token and not superseded for key share;
    if not found then
        raise 'another worker took over' using constraint = 'protobase_stale';
    end if;
end $$;

-- Takes a lease unless it is held, and then gives its token. `after_crash` says that it had run out.
create or replace function {jobs}.acquire(
    lease_purpose text, lease_name text, new_holder text, seconds float8, offered json,
    out lease_token bigint, out after_crash boolean
) language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    delete from {jobs}.leases where token in (
        select token from {jobs}.leases
        where purpose = lease_purpose and name = lease_name and not superseded and expires_at <= statement_timestamp()
        for update skip locked);
    if not found then
        -- PostgreSQL cannot take a lock from a stopped backend, so a takeover waits for one only briefly.
        update {jobs}.leases set superseded = true where token in (
            select token from {jobs}.leases
            where purpose = lease_purpose and name = lease_name and not superseded
              and expires_at <= statement_timestamp() - make_interval(secs => seconds / 5)
            for no key update skip locked);
    end if;
    after_crash := found;
    insert into {jobs}.leases (purpose, name, holder, expires_at)
    values (lease_purpose, lease_name, new_holder, statement_timestamp() + make_interval(secs => seconds))
    on conflict do nothing
    returning token into lease_token;
    if found then
        insert into {jobs}.offers (worker, purpose, name, breadth, rule)
        select lease_token, o.* from json_to_recordset(offered) o (purpose text, name text, breadth integer, rule text)
        on conflict do nothing;
    end if;
end $$;
