//! Everything that the process logs, for tests to search.

use std::io::Write;
use std::sync::OnceLock;

use crate::waiting::Seen;

struct Lines(Seen<String>);

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.push(String::from_utf8_lossy(line).into());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The lines of every level since the first call, from all tests of the process.
pub fn capture() -> Seen<String> {
    static LINES: OnceLock<Seen<String>> = OnceLock::new();
    let install = || {
        let lines = Seen::default();
        let sink = lines.clone();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        subscriber.with_writer(move || Lines(sink.clone())).init();
        lines
    };
    LINES.get_or_init(install).clone()
}
