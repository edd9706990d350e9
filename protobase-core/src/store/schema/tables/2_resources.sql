-- The key, with its types and collations, that `history.key_hash` was last computed for.
alter table {changes}.resources add hashed_key jsonb;
