-- The transaction stays open and idle for as long as the migrations take. Servers before 17 have no
-- `transaction_timeout`.
select set_config(name, '0', true) from pg_settings
where name in ('idle_in_transaction_session_timeout', 'transaction_timeout')
