update {jobs}.jobs
set subscription = substr(kind, length('deliver:') + 1), record = ('x' || right("group", 16))::bit(64)::bigint
where kind like 'deliver:%';
