select exists (select from {jobs}.leases where token = $1 and not superseded)
