//! An address in front of a server, which can move to another server and lose packets.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, Weak};

use tempfile::TempDir;

const SOCKET: &str = ".s.PGSQL.5432";
/// The message that ends a statement's implicit transaction.
const SYNC: &[u8] = b"S\0\0\0\x04";

/// What is the first thing to be lost.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    Request,
    /// The statement runs and keeps its locks, as the server never hears that it may commit.
    Commit,
    Answer,
}

pub struct Proxy {
    folder: TempDir,
    shared: Arc<Shared>,
}

struct Shared {
    target: Mutex<PathBuf>,
    links: Mutex<Vec<Weak<Link>>>,
    trap: Mutex<Option<(String, Loss)>>,
}

/// One connection. While it is silent nothing passes, not even the news that one end has closed.
struct Link {
    client: UnixStream,
    server: UnixStream,
    silent: Mutex<bool>,
    resumed: Condvar,
}

impl Proxy {
    /// `target` is the directory of a server's socket.
    pub fn to(target: &Path) -> Self {
        // A socket's path must be short, which TMPDIR may not be.
        let folder = TempDir::new_in("/tmp").unwrap();
        let listener = UnixListener::bind(folder.path().join(SOCKET)).unwrap();
        let (links, trap) = Default::default();
        let shared = Arc::new(Shared { target: Mutex::new(target.into()), links, trap });
        let proxy = Arc::downgrade(&shared);
        std::thread::spawn(move || {
            while let (Ok((client, _)), Some(shared)) = (listener.accept(), proxy.upgrade()) {
                shared.link(client);
            }
        });
        Self { folder, shared }
    }

    /// As a URL has it.
    pub fn host(&self) -> String {
        format!("{}:5432", self.folder.path().to_str().unwrap().replace('/', "%2F"))
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres@{}/{database}", self.host())
    }

    /// Only new connections go there.
    pub fn move_to(&self, target: &Path) {
        *self.shared.target.lock().unwrap() = target.into();
    }

    /// Silences the open connections that `chosen` picks.
    pub fn silence(&self, mut chosen: impl FnMut() -> bool) {
        self.links().iter().filter(|_| chosen()).for_each(|link| link.set_silent(true));
    }

    /// Silences the next connection that sends this text.
    pub fn silence_at(&self, text: &str, loss: Loss) {
        *self.shared.trap.lock().unwrap() = Some((text.into(), loss));
    }

    /// Whether [`Proxy::silence_at`] has found its connection.
    pub fn has_silenced(&self) -> bool {
        self.shared.trap.lock().unwrap().is_none()
    }

    /// What was held up arrives late.
    pub fn resume(&self) {
        self.links().iter().for_each(|link| link.set_silent(false));
    }

    fn links(&self) -> Vec<Arc<Link>> {
        let mut links = self.shared.links.lock().unwrap();
        links.retain(|link| link.strong_count() > 0);
        links.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.links().iter().for_each(|link| link.close());
        self.resume();
    }
}

impl Shared {
    fn link(self: Arc<Self>, client: UnixStream) {
        let target = self.target.lock().unwrap().join(SOCKET);
        let Ok(server) = UnixStream::connect(target) else { return };
        let link = Arc::new(Link { client, server, silent: false.into(), resumed: Condvar::new() });
        self.links.lock().unwrap().push(Arc::downgrade(&link));
        let back = link.clone();
        std::thread::spawn(move || back.carry(&back.server, &back.client, |_| 0));
        std::thread::spawn(move || {
            link.carry(&link.client, &link.server, |bytes| {
                let Some(loss) = self.spring_trap(bytes) else { return 0 };
                link.set_silent(true);
                match loss {
                    Loss::Request => 0,
                    Loss::Commit => bytes.strip_suffix(SYNC).expect("a whole statement").len(),
                    Loss::Answer => bytes.len(),
                }
            });
        });
    }

    fn spring_trap(&self, bytes: &[u8]) -> Option<Loss> {
        let mut trap = self.trap.lock().unwrap();
        let sprung = trap.take_if(|(text, _)| String::from_utf8_lossy(bytes).contains(&**text));
        sprung.map(|(_, loss)| loss)
    }
}

impl Link {
    /// `exempt` says how many of the bytes pass even if the link is silent.
    fn carry(&self, mut from: &UnixStream, mut to: &UnixStream, exempt: impl Fn(&[u8]) -> usize) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = from.read(&mut buffer).unwrap_or(0);
            let (early, rest) = buffer[..count].split_at(exempt(&buffer[..count]));
            let sent = to.write_all(early);
            drop(self.resumed.wait_while(self.silent.lock().unwrap(), |silent| *silent));
            if count == 0 || sent.and_then(|()| to.write_all(rest)).is_err() {
                return self.close();
            }
        }
    }

    fn set_silent(&self, silent: bool) {
        *self.silent.lock().unwrap() = silent;
        self.resumed.notify_all();
    }

    fn close(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }
}
