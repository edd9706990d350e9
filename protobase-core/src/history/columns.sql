sequence, transaction,
(extract(epoch from started_at) * 1000000)::bigint,
(extract(epoch from written_at) * 1000000)::bigint,
resource, operation, key, before, after, changed, actor_id, actor_roles, database_role, tenant
