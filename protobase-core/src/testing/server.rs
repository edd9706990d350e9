use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;

use super::{TestDatabase, binaries};
use crate::store::quote;

/// Only a socket in a private directory: with no password, a TCP port would be open to every user.
const SETTINGS: [(&str, &str); 8] = [
    ("listen_addresses", ""),
    ("port", "5432"),
    ("max_connections", "400"),
    ("max_prepared_transactions", "50"),
    ("fsync", "off"),
    ("full_page_writes", "off"),
    ("timezone", "UTC"),
    ("max_wal_size", "256MB"),
];

/// A throwaway PostgreSQL server, for a test that needs other settings or a crash.
///
/// It runs the installed binaries, or those in `PROTOBASE_PG_BIN`, as `nobody` when the test runs
/// as root. It is gone, files and all, when it is dropped or the process ends, even by `SIGKILL`.
#[derive(Debug)]
pub struct TestServer {
    supervisor: Mutex<Child>,
    binaries: PathBuf,
    directory: PathBuf,
}

impl TestServer {
    /// Starts a server that is tuned for tests: `fsync` is off.
    #[track_caller]
    pub fn start() -> Self {
        Self::with_settings(&[])
    }

    /// Starts a server with these lines of `postgresql.conf`, such as `("fsync", "on")`.
    #[track_caller]
    pub fn with_settings(settings: &[(&str, &str)]) -> Self {
        match Self::launch(SETTINGS.iter().chain(settings), None) {
            Ok(server) => server,
            Err(reason) => panic!("cannot start a PostgreSQL server: {reason}"),
        }
    }

    /// Starts a copy of this server that follows it by asynchronous streaming replication, until
    /// `select pg_promote()` makes it a primary.
    #[track_caller]
    pub fn standby(&self) -> Self {
        match Self::launch([], Some(&self.directory)) {
            Ok(server) => server,
            Err(reason) => panic!("cannot start a PostgreSQL standby: {reason}"),
        }
    }

    fn launch<'a>(
        settings: impl IntoIterator<Item = &'a (&'a str, &'a str)>,
        primary: Option<&Path>,
    ) -> Result<Self, String> {
        let binaries = binaries::directory()?;
        let line = |(name, value): &(&str, &str)| {
            // The file has no E'' strings, and always reads a backslash as an escape.
            format!("{name} = {}", quote::literal(value).trim_start_matches('E'))
        };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", include_str!("server.sh"), "protobase-test-server"]).arg(&binaries);
        command.args(settings.into_iter().map(line));
        command.env("PRIMARY", primary.unwrap_or(Path::new("")));
        command.current_dir("/").env("LC_ALL", "C").env_remove("PGPORT");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        detach(&mut command)?;
        let supervisor = command.spawn().map_err(|error| format!("/bin/sh: {error}"))?;
        let mut server =
            Self { supervisor: supervisor.into(), binaries, directory: PathBuf::new() };
        server.directory = server.ask("start")?;
        Ok(server)
    }

    /// The URL of its `postgres` database, for the superuser `postgres`.
    pub fn url(&self) -> String {
        let host = self.directory.to_string_lossy().replace('/', "%2F");
        format!("postgres://postgres@{host}:5432/postgres")
    }

    /// A new, empty database on this server.
    #[track_caller]
    pub fn database(&self) -> TestDatabase {
        TestDatabase::on(&self.url())
    }

    /// The directory of its socket: the `host` for other clients.
    #[doc(hidden)]
    pub fn socket_directory(&self) -> &Path {
        &self.directory
    }

    /// A program of the same PostgreSQL, such as `pg_dump`.
    pub fn program(&self, name: &str) -> Command {
        Command::new(self.binaries.join(name))
    }

    /// Stops it in immediate mode, which is a crash: the next start recovers from the WAL.
    #[track_caller]
    pub fn stop(&self) {
        if let Err(reason) = self.ask("stop") {
            panic!("cannot stop the PostgreSQL server: {reason}");
        }
    }

    /// [Stops](Self::stop) it if it runs, and starts it at the same URL.
    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        if let Err(reason) = self.ask("start") {
            panic!("cannot restart the PostgreSQL server: {reason}");
        }
    }

    fn ask(&self, command: &str) -> Result<PathBuf, String> {
        let mut supervisor = self.supervisor.lock();
        let Child { stdin: Some(input), stdout: Some(output), .. } = &mut *supervisor else {
            unreachable!("both pipes stay open until the server is dropped")
        };
        writeln!(input, "{command}").map_err(|error| error.to_string())?;
        let mut log = String::new();
        for line in BufReader::new(output).lines().map_while(Result::ok) {
            match line.strip_prefix("ok ") {
                Some(directory) => return Ok(directory.into()),
                None if line == "failed" => return Err(log),
                None => log.extend(["\n", &line]),
            }
        }
        Err("its supervisor ended; is /tmp writable?".into())
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        // Waiting closes the supervisor's input first, which is its cue to clean up.
        let _ = self.supervisor.get_mut().wait();
    }
}

/// Keeps the supervisor out of reach of signals to the tests' group, and PostgreSQL away from root.
#[cfg(unix)]
fn detach(command: &mut Command) -> Result<(), String> {
    use std::os::unix::process::CommandExt;
    let id = |arguments: &[&str]| {
        let output = Command::new("id").args(arguments).output().ok();
        let id = output.and_then(|o| String::from_utf8_lossy(&o.stdout).trim().parse::<u32>().ok());
        id.ok_or_else(|| format!("`id {}` failed", arguments.join(" ")))
    };
    command.process_group(0);
    if id(&["-u"])? == 0 {
        command.uid(id(&["-u", "nobody"])?).gid(id(&["-g", "nobody"])?);
    }
    Ok(())
}

#[cfg(not(unix))]
fn detach(_: &mut Command) -> Result<(), String> {
    Err("a throwaway server needs Unix; set DATABASE_URL to a running one".into())
}
