-- Gives the written row, and after a conflict also the row it replaced, whose last column is null.
-- Only the WHERE clause sees that row, so it leaves the row's place in a setting. It lets the update
-- through only if this statement's snapshot has that very version, for the last SELECT to read.
WITH protobase_written AS (
    INSERT INTO {table} {values} ON CONFLICT{conflict} DO UPDATE SET {changes}
    WHERE CASE WHEN {condition} AND EXISTS (
        SELECT FROM {table} AS protobase_seen
        WHERE protobase_seen.ctid = {table}.ctid AND protobase_seen.tableoid = {table}.tableoid
    ) THEN set_config('protobase.replaced', {table}.tableoid || ' ' || {table}.ctid, true) <> '' END
    RETURNING {selection}, current_setting('protobase.replaced') AS protobase_replaced
)
SELECT * FROM protobase_written
UNION ALL
SELECT {selection}, NULL FROM {table}
WHERE {table}.tableoid = (
        SELECT nullif(split_part(protobase_replaced, ' ', 1), '')::oid FROM protobase_written)
    AND {table}.ctid = (
        SELECT nullif(split_part(protobase_replaced, ' ', 2), '')::tid FROM protobase_written)
