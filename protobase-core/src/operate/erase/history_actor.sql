update {changes}.history set actor_id = $3, actor_roles = '[]'
where hashtextextended(resource || actor_id, 0) = hashtextextended($1 || $2, 0)
  and resource || '' = $1 and actor_id = $2
