select id, $11, attempts, suspect, "group" is not null, payload, priority, run_at
from {changes}.check_incarnation($11), {jobs}.claim($1, $2, $3, $4, $5, $6, statement_timestamp() + $7, $8, $9, $10)
