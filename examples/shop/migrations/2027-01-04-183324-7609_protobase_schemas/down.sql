-- Written by `cargo protobase migrate`.
drop schema "changes" cascade;
drop schema "jobs" cascade;
