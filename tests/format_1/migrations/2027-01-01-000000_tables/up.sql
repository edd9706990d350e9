create table parcels (id int primary key, depot text not null default 'north', n int not null default 0, code text);
create table labels (id int primary key, n int not null default 0);

-- Older than the triggers, for a backfill to send.
insert into labels select generate_series(1, 300);
