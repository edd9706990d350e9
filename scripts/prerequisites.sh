# shellcheck shell=sh
# Sourced by the other scripts: installs libpq, PostgreSQL's server and PgBouncer when they are missing,
# and sets how many tests run at once.

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

has_libpq() {
    [ -n "${PQ_LIB_DIR:-}" ] || pkg-config --exists libpq 2>/dev/null ||
        [ -f "$(pg_config --includedir 2>/dev/null)/libpq-fe.h" ]
}

# The places where `protobase::testing` looks.
has_server() {
    [ -z "${PROTOBASE_PG_BIN:-}" ] || return 0
    for directory in "$(pg_config --bindir 2>/dev/null)" /usr/lib/postgresql/*/bin /usr/pgsql-*/bin \
        /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin; do
        [ ! -x "$directory/initdb" ] || return 0
    done
    has initdb
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    [ "$(id -u)" = 0 ] || has sudo || fail "as root, run: apt-get install $*"
    echo "Installing $*" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2
}

# Debian's package would also create a cluster and leave it running.
apt_install_server() {
    apt_install postgresql-common
    setting=/etc/postgresql-common/createcluster.d/protobase.conf
    as_root mkdir -p "$(dirname "$setting")"
    echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
    (trap 'as_root rm -f "$setting"' EXIT && apt_install postgresql)
}

# Many tests wait for a lease or a timeout, so a small machine runs more of them than it has cores.
[ "$(getconf _NPROCESSORS_ONLN)" -ge 4 ] || export RUST_TEST_THREADS="${RUST_TEST_THREADS:-4}"

has cargo || fail "Rust is not installed: get it with rustup"

if has apt-get; then
    { has cc && has_libpq; } || apt_install build-essential libpq-dev pkg-config
    has_server || apt_install_server
elif ! { has_libpq && has_server; }; then
    has brew || fail "install PostgreSQL's server (14 or later) and libpq's development files"
    brew list postgresql@18 >/dev/null 2>&1 || brew install postgresql@18
    # Homebrew keeps it off the PATH, where the build looks for pg_config.
    PATH=$(brew --prefix postgresql@18)/bin:$PATH
    export PATH
fi

# The crash test fails over behind it. Debian keeps it off most users' PATH.
if ! has pgbouncer && [ ! -x /usr/sbin/pgbouncer ]; then
    if has apt-get; then
        apt_install pgbouncer
    elif has brew; then
        brew install pgbouncer
    else
        fail "install PgBouncer"
    fi
fi
