select split_part(holder, '/', -1) from {jobs}.leases
where purpose = 'worker' and expires_at > statement_timestamp()
