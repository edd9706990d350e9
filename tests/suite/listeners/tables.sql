create table users (
    id serial primary key,
    email text not null unique,
    name text,
    logins integer not null default 0,
    password text,
    written_by text default current_setting('changes.actor', true)
);

create table notes (
    id serial primary key,
    user_id integer not null,
    body text not null default ''
);

create schema "Venue";
create table "Venue".seats (
    hall text,
    number integer,
    version integer not null default 0,
    primary key (hall, number)
) partition by hash (hall);
create table "Venue".seats_0 partition of "Venue".seats for values with (modulus 2, remainder 0);
create table "Venue".seats_1 partition of "Venue".seats for values with (modulus 2, remainder 1);
