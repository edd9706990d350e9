alter table {jobs}.jobs
    -- Set on a delivery. Its kind and group follow from these two, and are only ever compared.
    add subscription text collate "C",
    -- The hash of the record whose order it keeps. Null when the subscription is unordered.
    add record bigint,
    -- Its payload lost a value while it ran, so a failure of that attempt is neither stored nor counted.
    add redacted boolean not null default false,
    -- A JSON object of text, from whoever enqueued it.
    add metadata text;

alter table {jobs}.unreleased replica identity full;

-- The job of the latest tick.
alter table {jobs}.schedules add last_job bigint;
