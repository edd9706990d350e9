//! Connecting from a URL, with errors that never repeat its password.

use std::time::Duration;

use diesel::connection::CacheSize;
use diesel::prelude::*;
use diesel::r2d2::{self, ConnectionManager, CustomizeConnection, NopErrorHandler};

use super::Pool;
use crate::error::{Error, Result};

/// One connection, from a URL or from libpq's `key=value` form. Like the pool's, it prepares nothing.
pub fn connection(url: &str) -> Result<PgConnection> {
    let mut conn = PgConnection::establish(&with_timeout(url)).map_err(|error| {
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
        .build_unchecked(ConnectionManager::new(with_timeout(url))))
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

/// By itself libpq waits minutes for a host that does not answer.
fn with_timeout(url: &str) -> String {
    let url = url.trim();
    if url.contains("connect_timeout") || std::env::var_os("PGCONNECT_TIMEOUT").is_some() {
        return url.into();
    }
    match host_start(url) {
        None => format!("connect_timeout=10 {url}"),
        Some(_) if url.ends_with(['?', '&']) => format!("{url}connect_timeout=10"),
        Some(host) if url[host..].contains('?') => format!("{url}&connect_timeout=10"),
        Some(_) => format!("{url}?connect_timeout=10"),
    }
}

/// libpq quotes what it cannot parse, and takes the rest of a password with `@` or `/` for the host.
fn without_password(url: &str, message: &str) -> String {
    let message = message.lines().next().unwrap_or_default().trim();
    let parsed = ["connection to server", "could not ", "FATAL"].map(|s| message.starts_with(s));
    let ambiguous = host_start(url).is_some_and(|host| url[host..].contains('@'));
    if parsed.contains(&true) && !ambiguous {
        return message.into();
    }
    let unquoted = message.split('"').next().unwrap_or_default().trim_end_matches([' ', ':']);
    format!(
        "the URL looks malformed ({unquoted} …); write postgres://user:password@host:5432/database, \
         with any punctuation in the password percent-encoded"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
