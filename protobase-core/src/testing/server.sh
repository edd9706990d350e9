# Owns one throwaway PostgreSQL. Arguments: the bin directory, then lines for postgresql.conf.
#
# With PRIMARY set to another server's directory, it begins as a standby of that one.
#
# Reads `start` and `stop`, and answers each with `ok <directory>`, or with a log and `failed`.
# Its input ends when the test process does, however that dies, and then it cleans up.
bin=$1
shift
trap '' HUP INT PIPE
# Not TMPDIR: a socket's path must be short, and reachable by this user.
dir=$(mktemp -d /tmp/protobase-pg.XXXXXXXX) || exit
log=$dir/log

stop() {
    [ ! -f "$dir/data/postmaster.pid" ] || "$bin/pg_ctl" stop -D "$dir/data" -m immediate -w
}

create() {
    if [ -n "$PRIMARY" ]; then
        "$bin/pg_basebackup" -D "$dir/data" -h "$PRIMARY" -U postgres -R -c fast --no-sync --no-manifest
    else
        "$bin/initdb" -D "$dir/data" -U postgres -A trust -E UTF8 --locale=C --no-sync
    fi
}

start() {
    if [ ! -d "$dir/data" ]; then
        create || return
        printf '%s\n' "unix_socket_directories = '$dir'" "$@" >>"$dir/data/postgresql.conf"
    fi
    "$bin/pg_ctl" start -D "$dir/data" -l "$log" -w -t 300
}

trap 'stop >/dev/null 2>&1; rm -rf "$dir"' EXIT
trap exit TERM

while read -r command; do
    if "$command" "$@" </dev/null >>"$log" 2>&1; then
        echo "ok $dir"
    else
        tail -n 15 "$log"
        echo failed
    fi
done
