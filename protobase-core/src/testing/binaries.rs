//! Finding the installed PostgreSQL server.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const VARIABLE: &str = "PROTOBASE_PG_BIN";

/// Where packages that stay off the `PATH` go: a folder, and how each version's name in it starts.
const PACKAGES: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// The directory that holds `initdb` and `pg_ctl`.
pub fn directory() -> Result<PathBuf, String> {
    if let Some(chosen) = env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty()) {
        let found = std::path::absolute(&chosen).ok().filter(|path| has_server(path));
        return found.ok_or_else(|| format!("{VARIABLE} is {chosen:?}, which holds no `initdb`"));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).chain(from_pg_config()).chain(newest_package());
    let found = candidates.find(|path| path.is_absolute() && has_server(path));
    // A link to `initdb` has none of the other programs beside it.
    found
        .and_then(|path| Some(path.join("initdb").canonicalize().ok()?.parent()?.into()))
        .ok_or_else(|| {
            format!(
                "PostgreSQL's server is not installed. Install it (`apt install postgresql`, \
             `brew install postgresql`), or set {VARIABLE} to its bin directory, or set \
             DATABASE_URL to a running server"
            )
        })
}

fn has_server(directory: &Path) -> bool {
    ["initdb", "pg_ctl"].iter().all(|program| directory.join(program).is_file())
}

fn from_pg_config() -> Option<PathBuf> {
    let output = Command::new("pg_config").arg("--bindir").output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().into())
}

fn newest_package() -> Option<PathBuf> {
    let versions = PACKAGES.iter().flat_map(|(folder, prefix)| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
    });
    versions.map(|entry| entry.path().join("bin")).filter(|path| has_server(path)).max()
}
