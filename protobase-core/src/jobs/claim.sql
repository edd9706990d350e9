select id, attempts, suspect, "group" is not null, payload, priority, run_at
from {jobs}.claim($1, $2, $3, $4, $5, $6, statement_timestamp() + $7, $8, $9, $10)
