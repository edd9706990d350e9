create table tickets (
    id serial primary key,
    title text not null
);

-- What the handlers did, where a web process can read it.
create table activity (
    line text primary key
);
