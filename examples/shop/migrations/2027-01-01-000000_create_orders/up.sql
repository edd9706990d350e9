create type order_status as enum ('open', 'paid', 'shipped', 'cancelled');

create table orders (
    id serial primary key,
    number text not null,
    status order_status not null default 'open',
    total numeric(12, 2) not null,
    notes text,
    iban text,
    deleted_at timestamptz
);
