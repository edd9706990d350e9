//! Connecting from a URL, with errors that never repeat its password.

use std::time::Duration;

use diesel::connection::CacheSize;
use diesel::prelude::*;
use diesel::r2d2::{self, ConnectionManager, CustomizeConnection, NopErrorHandler};

use super::Pool;
use crate::error::{Error, Result};

/// One connection, from a URL or from libpq's `key=value` form. Like the pool's, it prepares nothing.
pub fn connection(url: &str) -> Result<PgConnection> {
    let mut conn = PgConnection::establish(&with_timeouts(url)).map_err(|error| {
        Error::Connection(match error {
            ConnectionError::BadConnection(message) => without_password(url, &message),
            other => other.to_string(),
        })
    })?;
    conn.set_prepared_statement_cache_size(CacheSize::Disabled);
    Ok(conn)
}

/// A pool that opens up to `size` connections as they are needed. A wrong URL fails at once.
pub fn pool(url: &str, size: u32) -> Result<Pool> {
    connection(url)?;
    Ok(Pool::builder()
        .max_size(size.max(1))
        .min_idle(Some(0))
        .connection_timeout(Duration::from_secs(15))
        .connection_customizer(Box::new(NoStatementCache))
        .error_handler(Box::new(NopErrorHandler))
        .build_unchecked(ConnectionManager::new(with_timeouts(url))))
}

/// The URL may be PgBouncer's, where even the pool's own ping would fail as a named statement.
#[derive(Debug)]
struct NoStatementCache;

impl CustomizeConnection<PgConnection, r2d2::Error> for NoStatementCache {
    fn on_acquire(&self, conn: &mut PgConnection) -> Result<(), r2d2::Error> {
        conn.set_prepared_statement_cache_size(CacheSize::Disabled);
        Ok(())
    }
}

/// Where libpq takes the host to start. `None` for the `key=value` form.
pub(crate) fn host_start(url: &str) -> Option<usize> {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"))?;
    let user = rest.find(['@', '/']).filter(|&at| rest[at..].starts_with('@'));
    Some(url.len() - rest.len() + user.map_or(0, |at| at + 1))
}

/// By itself libpq waits minutes for a host that does not answer, and hours for one that stops.
const TIMEOUTS: [&str; 5] = [
    "connect_timeout=10",
    "keepalives_idle=10",
    "keepalives_interval=5",
    "keepalives_count=3",
    "tcp_user_timeout=60000",
];

/// The URL with each of the [`TIMEOUTS`] that the user has not chosen.
fn with_timeouts(url: &str) -> String {
    let url = url.trim();
    let is_chosen = |setting: &str| {
        let name = setting.split('=').next().unwrap_or_default();
        url.contains(name)
            || (name == "connect_timeout" && std::env::var_os("PGCONNECT_TIMEOUT").is_some())
    };
    TIMEOUTS.into_iter().filter(|setting| !is_chosen(setting)).fold(url.into(), |url, setting| {
        match host_start(&url) {
            None => format!("{setting} {url}"),
            Some(_) if url.ends_with(['?', '&']) => format!("{url}{setting}"),
            Some(host) if url[host..].contains('?') => format!("{url}&{setting}"),
            Some(_) => format!("{url}?{setting}"),
        }
    })
}

/// libpq quotes what it cannot parse, and takes the rest of a password with `@` or `/` for the host.
fn without_password(url: &str, message: &str) -> String {
    let message = message.lines().next().unwrap_or_default().trim();
    let parsed = ["connection to server", "could not ", "FATAL"].map(|s| message.starts_with(s));
    if parsed.contains(&true) && !may_misplace_password(url.trim()) {
        return message.into();
    }
    let unquoted = message.split('"').next().unwrap_or_default().trim_end_matches([' ', ':']);
    format!(
        "the URL looks malformed ({unquoted} …); write postgres://user:password@host:5432/database, \
         with any punctuation in the password percent-encoded"
    )
}

/// Whether what libpq takes for the host, port or database could be a part of a password.
fn may_misplace_password(url: &str) -> bool {
    let Some(host) = host_start(url) else { return false };
    // An `@` among the parameters is in a value, since libpq refuses a name that it does not know.
    let parameters = url[host..].find('?').map_or(url.len(), |at| host + at);
    let stray = url[host..parameters].rfind('@').map(|at| host + at);
    // The first colon is the scheme's.
    stray.is_some_and(|at| url[..at].matches(':').count() > 1) || url[..host].contains("password=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_are_added_unless_the_user_chose_them() {
        let chosen = "connect_timeout=1&keepalives_idle=2&keepalives_count=9";
        assert_eq!(
            with_timeouts(&format!("postgres://h/db?{chosen}")),
            format!("postgres://h/db?{chosen}&keepalives_interval=5&tcp_user_timeout=60000")
        );
        let pairs = with_timeouts("host=h tcp_user_timeout=5");
        assert!(pairs.contains("keepalives_idle=10 ") && !pairs.contains("60000"), "{pairs}");
    }

    #[test]
    fn a_malformed_url_keeps_its_password() {
        for url in [
            "postgres://u:hunter2%zz@%2Fnonexistent/db",
            "postgres://u:hunter2@[::1/db",
            "postgress://u:hunter2@h/db",
            "host=/nonexistent password=x hunter2",
        ] {
            let error = connection(url).err().unwrap().to_string();
            assert!(error.contains("malformed") && !error.contains("hunter2"), "{error}");
        }
        let said = r#"could not translate host name "hunter2@h" to address"#;
        assert!(!without_password("postgres://u:x@hunter2@h/db", said).contains("hunter2"));
    }

    #[test]
    fn an_at_sign_outside_a_password_leaves_the_real_error() {
        for url in [
            "postgres:///db?host=/nonexistent&user=me@corp.com",
            "postgres://u:hunter2@%2Fnonexistent:5432/db?application_name=me@corp.com",
            "postgres://%2Fnonexistent/db?user=me@corp.com&password=hunter2@x",
            "postgres://%2Fnonexistent/me@corp.com",
        ] {
            let error = connection(url).err().unwrap().to_string();
            assert!(
                error.contains("/nonexistent/.s.PGSQL") && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_password_parameter_that_libpq_takes_for_the_host_is_not_shown() {
        let said = r#"could not translate host name "hunter2" to address"#;
        assert!(!without_password("postgres://h?password=x@hunter2", said).contains("hunter2"));
    }
}
