create table users (
    id serial primary key,
    email text not null unique,
    is_admin boolean not null default false
);
