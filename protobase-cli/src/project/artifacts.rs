//! Runs `cargo build`, and reads what it produced.

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, TargetKind};
use protobase::__private::{Embedded, scan};

use super::Project;

pub const LIBRARY: &str = "protobase-core";

#[derive(Default)]
pub struct Built {
    pub resources: Vec<Embedded>,
    /// The files in which their `table!` may be.
    pub sources: BTreeSet<PathBuf>,
}

pub fn build(project: &Project) -> Result<Built> {
    let mut built = Built::default();
    for artifact in compile(project)? {
        if artifact.target.name == "protobase" {
            check_version(&artifact)?;
        }
        let kinds = &artifact.target.kind;
        let for_the_host = [TargetKind::CustomBuild, TargetKind::ProcMacro];
        if artifact.target.name == "protobase" || kinds.iter().any(|k| for_the_host.contains(k)) {
            continue;
        }
        // Only a crate that names the library can derive a resource, but any can hold its `table!`.
        let is_chosen = !artifact.package_id.repr.starts_with("registry+")
            || fs::read_to_string(&artifact.manifest_path).is_ok_and(|text| text.contains(LIBRARY));
        if !is_chosen {
            continue;
        }
        for file in artifact.filenames.iter().map(|file| file.as_std_path()) {
            built
                .sources
                .extend(sources(file).into_iter().map(|path| project.workspace.join(path)));
            if file.is_file() && file.extension().is_none_or(|end| end != "rmeta" && end != "pdb") {
                let bytes =
                    fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
                built.resources.extend(scan(&bytes));
            }
        }
    }
    Ok(built)
}

fn compile(project: &Project) -> Result<Vec<Artifact>> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    cargo.args(project.packages.iter().map(|package| format!("--package={package}")));
    cargo.args(project.features.iter().map(|feature| format!("--features={feature}")));
    let mut cargo = cargo.stdout(Stdio::piped()).spawn().context("cannot run cargo")?;
    let messages = BufReader::new(cargo.stdout.take().context("cannot read cargo's output")?);
    let mut artifacts = Vec::new();
    for message in Message::parse_stream(messages) {
        if let Message::CompilerArtifact(artifact) = message? {
            artifacts.push(artifact);
        }
    }
    ensure!(cargo.wait()?.success(), "the project does not build: fix the errors above first");
    Ok(artifacts)
}

/// The application accepts only the SQL of its own version of the library.
fn check_version(library: &Artifact) -> Result<()> {
    let version = library.package_id.repr.rsplit(['@', '#']).next().unwrap_or_default();
    ensure!(
        version == env!("CARGO_PKG_VERSION"),
        "the project uses {LIBRARY} {version}, and this is cargo-protobase {}: \
         install protobase-cli {version}, from where the library comes",
        env!("CARGO_PKG_VERSION")
    );
    Ok(())
}

/// The Rust files in the dep-info beside a built file. Cargo's keeps the `lib`, and rustc's does not.
fn sources(built: &Path) -> Vec<PathBuf> {
    let stem = built.file_stem().unwrap_or_default().to_string_lossy();
    let names = [&*stem, stem.strip_prefix("lib").unwrap_or(&stem)];
    let read = |name| fs::read_to_string(built.with_file_name(format!("{name}.d"))).ok();
    names.into_iter().find_map(read).map(|text| prerequisites(&text)).unwrap_or_default()
}

fn prerequisites(dep_info: &str) -> Vec<PathBuf> {
    let listed = dep_info.lines().find_map(|line| line.split_once(": ")).unwrap_or_default().1;
    let listed = listed.replace("\\ ", "\0");
    let files = listed.split(' ').filter(|file| file.ends_with(".rs"));
    files.map(|file| file.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_paths_with_spaces() {
        let files =
            prerequisites("/my\\ app/x.d: src/main.rs /my\\ app/s.rs up.sql\n\nsrc/main.rs:\n");
        assert_eq!(files, [Path::new("src/main.rs"), Path::new("/my app/s.rs")]);
    }
}
