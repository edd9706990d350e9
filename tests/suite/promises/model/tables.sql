create table owners (id int primary key);
insert into owners select shard * 10 + place from generate_series(0, 3) shard, generate_series(0, 1) place;

create table things (
    id int primary key,
    n int not null default 0,
    name text,
    gone bool not null default false,
    owner int references owners on update cascade on delete cascade,
    secret int,
    backup int references owners on update cascade on delete set null,
    unwatched int,
    ballast text not null default repeat('x', {ballast})
) {partitioning};

create function tidy() returns trigger language plpgsql as $$
begin
    new.name := lower(new.name);
    return new;
end $$;
create trigger tidy before insert or update on things for each row execute function tidy();

-- Its writes are captured before the write that fired it. Triggers fire by name, so there is one
-- on either side of ours.
create function meddle() returns trigger language plpgsql as $$
begin
    if new.n = 3 then
        update things set n = 0 where id = new.id;
    else
        update things set n = 3, name = 'meddled' where id = new.id;
    end if;
    return null;
end $$;
create trigger a_meddle after insert or update on things for each row when (new.n = 3) execute function meddle();
create trigger z_meddle after insert or update on things for each row when (new.n = 4) execute function meddle();
