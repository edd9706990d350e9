-- A locked row keeps its place, so places pair each old row with its new one, whatever the key's
-- type and even when the key changes.
UPDATE {table} SET {changes}
FROM unnest({tables}, {places}::tid[]) WITH ORDINALITY
    AS protobase_locked (protobase_table, protobase_place, protobase_position)
WHERE {table}.ctid = protobase_place AND {table}.tableoid = protobase_table
RETURNING {selection}, protobase_position
