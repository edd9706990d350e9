($1 is null or id = any($1))
and ($2 is null or kind = $2)
and ($3 is null or state = any($3::{jobs}.state[]))
