//! The CLI's binary. Cargo only builds another package's binary for a test when asked to.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// Builds it once per process, with the workspace's features so that the libraries are reused.
pub fn binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| {
        let built = Command::new(env!("CARGO"))
            .args([
                "build",
                "--workspace",
                "--bin",
                "cargo-protobase",
                "--message-format=json-render-diagnostics",
            ])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()
            .unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        let messages =
            serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>();
        messages.flatten().find_map(|message| Some(message["executable"].as_str()?.into())).unwrap()
    })
}
