//! Reading and writing `protobase.lock`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use protobase::__private::Lock;
use serde::Deserialize;

pub const NAME: &str = "protobase.lock";

const HEADING: &str = "# Written by `cargo protobase migrate`. Commit it with the migrations.\n\
                       # After a merge conflict here, run that command again.\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    schemas: Option<String>,
    #[serde(default)]
    resources: BTreeMap<String, String>,
}

/// The project's lock, empty if there is none, and whether it holds a merge conflict.
pub fn read(root: &Path) -> Result<(Lock, bool)> {
    let text = match fs::read_to_string(root.join(NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.with_context(|| format!("cannot read {NAME}"))?,
    };
    parse(&text).with_context(|| format!("{NAME} is damaged: restore it from version control"))
}

fn parse(text: &str) -> Result<(Lock, bool)> {
    let is_marker = |line: &&str| ["<<<", "|||", "===", ">>>"].iter().any(|m| line.starts_with(m));
    if !text.lines().any(|line| is_marker(&line)) {
        let Saved { schemas, resources } = toml::from_str(text)?;
        return Ok((Lock { schemas, resources }, false));
    }
    // Where the sides disagree, the joined fingerprints match nothing, so a new migration settles it.
    let mut lock = Lock::default();
    for line in text.lines().filter(|line| !is_marker(line)) {
        let Saved { schemas, resources } = toml::from_str(line)?;
        if let Some(fingerprint) = schemas {
            join(lock.schemas.get_or_insert_default(), &fingerprint);
        }
        for (name, fingerprint) in resources {
            join(lock.resources.entry(name).or_default(), &fingerprint);
        }
    }
    Ok((lock, true))
}

fn join(known: &mut String, fingerprint: &str) {
    if known != fingerprint {
        known.push_str(fingerprint);
    }
}

pub fn write(root: &Path, lock: &Lock) -> Result<()> {
    fs::write(root.join(NAME), render(lock)).with_context(|| format!("cannot write {NAME}"))
}

/// A blank line between entries lets git merge changes to neighbouring resources.
fn render(lock: &Lock) -> String {
    let schemas = lock.schemas.iter().map(|fingerprint| ("schemas".to_owned(), fingerprint));
    let resources = lock.resources.iter().map(|(name, fingerprint)| {
        (format!("resources.{}", toml::Value::from(name.as_str())), fingerprint)
    });
    let entries = schemas.chain(resources).map(|(key, value)| format!("\n{key} = \"{value}\"\n"));
    format!("{HEADING}{}", entries.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(orders: &str) -> Lock {
        let resources = [("orders".into(), orders.into()), ("größe".into(), "c".into())];
        Lock { schemas: Some("s".into()), resources: resources.into() }
    }

    #[test]
    fn reads_what_an_editor_saved() {
        let saved = format!("\u{feff}{}# a note\n", render(&lock("a"))).replace('\n', "\r\n");
        assert_eq!(parse(&saved).unwrap(), (lock("a"), false));
    }

    #[test]
    fn a_conflict_matches_neither_side() {
        let conflict =
            "<<<<<<< HEAD\nresources.orders = 'a'\n=======\nresources.orders = 'b'\n>>>>>>> x";
        let text = render(&lock("a")).replace("resources.\"orders\" = \"a\"", conflict);
        assert_eq!(parse(&text).unwrap(), (lock("ab"), true));
    }
}
