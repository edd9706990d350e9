use std::fmt::Display;
use std::sync::OnceLock;

use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{Nullable, Text};
use diesel_migrations::MigrationHarness;
use parking_lot::Mutex;

use super::TestServer;
use crate::migrate::{self, lock::Lock};
use crate::resource::{Descriptor, Resource};
use crate::store::{Pool, Schemas, WithRows, connect};

/// An empty database for one test, dropped with this value.
///
/// ```no_run
/// let database = protobase::testing::TestDatabase::new();
/// database.execute("create table notes (id serial primary key); insert into notes default values");
/// assert_eq!(database.value("select count(*) from notes"), "1");
/// ```
pub struct TestDatabase {
    server_url: String,
    name: String,
    url: String,
    pool: OnceLock<Pool>,
    installed: Mutex<Vec<Descriptor>>,
}

impl TestDatabase {
    /// Creates it on the server in `DATABASE_URL`, whose own database is left alone. Without that
    /// variable, it goes on a [`TestServer`] that the whole process shares.
    #[track_caller]
    #[allow(clippy::new_without_default, reason = "a default should not create a database")]
    pub fn new() -> Self {
        static SHARED: OnceLock<TestServer> = OnceLock::new();
        match std::env::var("DATABASE_URL") {
            Ok(url) if !url.trim().is_empty() => Self::on(&url),
            _ => SHARED.get_or_init(TestServer::start).database(),
        }
    }

    /// Creates it on the server of this URL, or `key=value` string. The role needs `CREATEDB`.
    #[track_caller]
    pub fn on(server_url: &str) -> Self {
        // Not the thread's generator, which a test may have seeded.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let name = format!("protobase_test_{random:016x}");
        let mut conn = or_fail(connect::connection(server_url), "reach the tests' server");
        // Nobody can be connected to template0, which would make the copy fail.
        let created = conn.batch_execute(&format!("create database {name} template template0"));
        or_fail(created, "create a database for the test");
        let url = with_database(server_url, &name);
        Self {
            server_url: server_url.into(),
            name,
            url,
            pool: OnceLock::new(),
            installed: Mutex::default(),
        }
    }

    /// Its URL, in the form that the server's was given in.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A new connection.
    #[track_caller]
    pub fn connect(&self) -> PgConnection {
        or_fail(connect::connection(&self.url), "reach the test's database")
    }

    /// Its pool, which opens up to 10 connections as they are needed.
    #[track_caller]
    pub fn pool(&self) -> Pool {
        let open = || or_fail(connect::pool(&self.url, 10), "reach the test's database");
        self.pool.get_or_init(open).clone()
    }

    /// Runs statements on a new connection, as one transaction unless they say otherwise.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        or_fail(self.connect().batch_execute(sql), format_args!("run `{sql}`"));
    }

    /// The first column of each row of a query, as text. Null is `"NULL"`.
    #[track_caller]
    pub fn column(&self, query: &str) -> Vec<String> {
        let query = query.trim_end().trim_end_matches(';');
        let as_text = format!("with rows (value) as ({query}\n) select value::text from rows");
        let rows = diesel::sql_query(as_text).rows::<Nullable<Text>>().load(&mut self.connect());
        let rows: Vec<Option<String>> = or_fail(rows, format_args!("run `{query}`"));
        rows.into_iter().map(|row| row.unwrap_or_else(|| "NULL".into())).collect()
    }

    /// The one value that a query gives, as text. Null is `"NULL"`.
    #[track_caller]
    pub fn value(&self, query: &str) -> String {
        let mut rows = self.column(query);
        assert!(rows.len() == 1, "`{query}` gave {} rows instead of one", rows.len());
        rows.remove(0)
    }

    /// Applies the pending migrations, such as those of `embed_migrations!()`.
    #[track_caller]
    pub fn migrate(&self, migrations: impl MigrationSource<Pg>) {
        or_fail(self.connect().run_pending_migrations(migrations), "apply the migrations");
    }

    /// Does what `cargo protobase migrate` would for this resource and those of earlier calls, with
    /// no files. Its table must exist. A later model of the same name replaces the earlier one.
    #[track_caller]
    pub fn install<R: Resource>(&self) -> &Self {
        let mut installed = self.installed.lock();
        // Only what earlier calls installed may be replaced, and not what `migrate` did.
        let lock = Lock::of(&Schemas::default(), &Vec::from_iter(&*installed));
        installed.retain(|earlier| earlier.name != R::descriptor().name);
        installed.push(R::descriptor().clone());
        let outcome =
            migrate::install(&mut self.connect(), &Schemas::default(), &installed, Some(&lock));
        or_fail(outcome, format_args!("install `{}`", R::descriptor().model));
        self
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        self.pool.take();
        // The server may be gone already, and a panic here would hide the test's own.
        if let Ok(mut conn) = connect::connection(&self.server_url) {
            let _ = conn.batch_execute(&format!("drop database {} with (force)", self.name));
        }
    }
}

// The URL may hold a password.
impl std::fmt::Debug for TestDatabase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestDatabase").field("name", &self.name).finish_non_exhaustive()
    }
}

#[track_caller]
pub(super) fn or_fail<T>(result: Result<T, impl Display>, what: impl Display) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("cannot {what}: {error}"),
    }
}

/// The same server and options, with another database.
fn with_database(url: &str, name: &str) -> String {
    let url = url.trim();
    let Some(host) = connect::host_start(url) else { return format!("{url} dbname={name}") };
    let path = url[host..].find(['/', '?']).map_or(url.len(), |at| host + at);
    let options = url[path..].split_once('?').map_or("", |(_, options)| options).split('&');
    let kept: Vec<_> = options.filter(|o| !o.is_empty() && !o.starts_with("dbname=")).collect();
    let mark = if kept.is_empty() { "" } else { "?" };
    format!("{}/{name}{mark}{}", &url[..path], kept.join("&"))
}

#[cfg(test)]
mod tests {
    use super::with_database;

    #[test]
    fn changes_only_the_database() {
        for (url, expected) in [
            ("postgres://h", "postgres://h/t"),
            ("postgres://u:p?@h:1/db?sslmode=require", "postgres://u:p?@h:1/t?sslmode=require"),
            ("postgresql://?host=/run/pg&dbname=db", "postgresql:///t?host=/run/pg"),
            ("host=h dbname=db\n", "host=h dbname=db dbname=t"),
        ] {
            assert_eq!(with_database(url, "t"), expected);
        }
    }
}
