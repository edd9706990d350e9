select p.oid, p.proname::text as name,
    p.proname ~ '^(capture|snapshot)_' and p.pronamespace = to_regnamespace('{changes}') as generated,
    left(encode(sha256(convert_to(
        concat(p.proname, p.prosecdef, p.provolatile, p.proconfig, p.prosrc), 'SQL_ASCII')), 'hex'), 16) as seal
from pg_catalog.pg_proc p
where p.pronamespace in (to_regnamespace('{changes}'), to_regnamespace('{jobs}')) and p.prokind in ('f', 'p')
