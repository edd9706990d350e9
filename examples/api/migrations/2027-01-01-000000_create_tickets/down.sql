drop table activity;
drop table tickets;
