//! PgBouncer in transaction mode, on a socket of its own.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use protobase::testing::TestServer;
use protobase_tests::waiting::eventually;
use tempfile::TempDir;

/// The shell's input ends when the test process does, however that dies.
const SUPERVISE: &str =
    r#"PATH=$PATH:/usr/sbin; pgbouncer --quiet "$@" & read -r _; kill $!; wait"#;

pub struct PgBouncer {
    supervisor: Child,
    folder: TempDir,
}

impl PgBouncer {
    pub fn start(server: &TestServer) -> Self {
        let folder = TempDir::new_in("/tmp").unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISE, "sh"]).stdin(Stdio::piped());
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(owner(server)), None).unwrap();
            command.arg("--user=nobody");
        }
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).unwrap();
        fs::write(folder.path().join("users"), "\"postgres\" \"\"\n").unwrap();
        configure(folder.path(), server);
        let supervisor = command.arg(folder.path().join("ini")).spawn().unwrap();
        let socket = folder.path().join(".s.PGSQL.5432");
        eventually("PgBouncer listens; is it installed?", || socket.exists());
        Self { supervisor, folder }
    }

    pub fn socket_directory(&self) -> &Path {
        self.folder.path()
    }

    /// Holds the clients while `promote` runs, and then sends them to `server`. None sees an error.
    pub fn switch_to(&self, server: &TestServer, promote: impl FnOnce()) {
        let order = |command: &str| {
            let mut psql = server.program("psql");
            psql.args(["-Xq", "-U", "postgres", "-p", "5432", "-d", "pgbouncer", "-c", command]);
            assert!(psql.arg("-h").arg(self.folder.path()).status().unwrap().success());
        };
        order("PAUSE");
        promote();
        configure(self.folder.path(), server);
        order("RELOAD");
        order("RESUME");
    }
}

fn owner(server: &TestServer) -> u32 {
    server.socket_directory().metadata().unwrap().uid()
}

fn configure(folder: &Path, server: &TestServer) {
    let (own, host) = (folder.display(), server.socket_directory().display());
    let settings = format!(
        "[databases]\n* = host={host} port=5432\n[pgbouncer]\nunix_socket_dir = {own}\nlisten_port = 5432\n\
         pool_mode = transaction\nauth_type = trust\nauth_file = {own}/users\nadmin_users = postgres\n\
         max_client_conn = 500\ndefault_pool_size = 60\nserver_login_retry = 0.2\n"
    );
    fs::write(folder.join("ini"), settings).unwrap();
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        // Waiting closes the supervisor's input first.
        let _ = self.supervisor.wait();
    }
}
