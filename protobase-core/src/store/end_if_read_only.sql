-- Behind PgBouncer, closing our end would leave the server's session to be handed out again.
select pg_terminate_backend(pg_backend_pid()) where current_setting('transaction_read_only')::boolean
