//! The project's folder of Diesel migrations.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use diesel::dsl::sql;
use diesel::migration::{Migration, MigrationSource};
use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::sql_types::{Array, Bool, Text};
use diesel_migrations::{FileBasedMigrations, MigrationHarness};
use jiff::Timestamp;
use serde::Deserialize;

pub type Saved = Box<dyn Migration<Pg>>;

/// The folder that the nearest diesel.toml names, or else the nearest `migrations`. As Diesel's CLI
/// does, it looks for both above the workspace too.
pub fn folder(root: &Path, here: &Path, config_file: Option<PathBuf>) -> Result<PathBuf> {
    let own = directly_in(root);
    // A project with a folder of its own is not governed by the configuration of one around it.
    let searched = root.ancestors().take(if own.is_some() { 1 } else { usize::MAX });
    let nearest = searched.map(|folder| folder.join("diesel.toml")).find(|file| file.is_file());
    let named = config_file.or(nearest).map(|file| named_in(&file)).transpose()?.flatten();
    let found = named.or(own).or_else(|| here.ancestors().find_map(directly_in));
    Ok(found.unwrap_or_else(|| root.join("migrations")))
}

/// A folder's `migrations`, unless that is a Rust module.
pub fn directly_in(parent: &Path) -> Option<PathBuf> {
    let folder = parent.join("migrations");
    let is_module = folder.join("mod.rs").exists();
    (folder.is_dir() && !is_module).then_some(folder)
}

fn named_in(config_file: &Path) -> Result<Option<PathBuf>> {
    #[derive(Deserialize)]
    struct Configuration {
        migrations_directory: Option<Directory>,
    }
    #[derive(Deserialize)]
    struct Directory {
        dir: PathBuf,
    }
    let read = || anyhow::Ok(toml::from_str::<Configuration>(&fs::read_to_string(config_file)?)?);
    let configuration = read().with_context(|| format!("cannot read {}", config_file.display()))?;
    let base = config_file.parent().unwrap_or(Path::new(""));
    Ok(configuration.migrations_directory.map(|Directory { dir }| base.join(dir)))
}

/// Every migration in the folder, in the order in which Diesel runs them.
pub fn list(folder: &Path) -> Result<Vec<Saved>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let source = FileBasedMigrations::from_path(folder).map_err(Into::into);
    let mut all: Vec<Saved> = source
        .and_then(|source| source.migrations())
        .map_err(|error| anyhow!("cannot read the migrations in {}: {error}", folder.display()))?;
    all.sort_by_cached_key(version);
    if let Some(pair) = all.windows(2).find(|pair| version(&pair[0]) == version(&pair[1])) {
        bail!(
            "the migrations {} and {} have the same version, so Diesel would run only one: \
             give the newer one a later version",
            pair[0].name(),
            pair[1].name()
        );
    }
    Ok(all)
}

/// Those that the database lacks. Diesel's own way to ask would create its table.
pub fn pending(conn: &mut PgConnection, folder: &Path) -> Result<Vec<Saved>> {
    let exists = sql::<Bool>("to_regclass('__diesel_schema_migrations') is not null");
    let mut pending = list(folder)?;
    if diesel::select(exists).get_result(conn)? {
        let versions =
            sql::<Array<Text>>("array(select version::text from __diesel_schema_migrations)");
        let applied: Vec<String> = diesel::select(versions).get_result(conn)?;
        pending.retain(|migration| !applied.contains(&version(migration)));
    }
    Ok(pending)
}

pub fn apply(conn: &mut PgConnection, migration: &Saved) -> Result<()> {
    // Asking for the applied ones is what creates Diesel's table.
    let run = conn.applied_migrations().and_then(|_| conn.run_migration(migration).map(drop));
    run.map_err(|error| anyhow!(error))
}

/// Saves a migration after all the others, and returns its name.
pub fn write(folder: &Path, migration: &protobase::__private::Migration) -> Result<String> {
    let names: Vec<_> = list(folder)?.iter().map(|saved| saved.name().to_string()).collect();
    let latest = names.last().and_then(|name| name.split('_').next());
    let name = format!("{}_{}", next_version(latest, Timestamp::now()), migration.name);
    // Diesel skips a hidden folder, so it never sees half a migration.
    let draft = folder.join(".protobase");
    let save = || {
        let heading = "-- Written by `cargo protobase migrate`.\n";
        fs::create_dir_all(&draft)?;
        fs::write(draft.join("up.sql"), format!("{heading}{}", migration.up))?;
        fs::write(draft.join("down.sql"), format!("{heading}{}", migration.down))?;
        fs::rename(&draft, folder.join(&name))
    };
    save().with_context(|| format!("cannot write a migration in {}", folder.display()))?;
    Ok(name)
}

fn version(migration: &Saved) -> String {
    migration.name().version().to_string()
}

/// Diesel drops the hyphens and compares versions as text.
fn next_version(latest: Option<&str>, now: Timestamp) -> String {
    // The fraction keeps two branches that migrate in one second from writing one folder.
    let dated = now.strftime("%Y-%m-%d-%H%M%S-%4f").to_string();
    let Some(latest) = latest else { return dated };
    let plain = |version: &str| version.replace('-', "");
    // A project that counts 0001, 0002 goes on counting, or its next one would sort before ours.
    let counts = latest.len() < 8;
    if !counts && plain(&dated) > plain(latest) {
        return dated;
    }
    let (start, last) = latest.split_at(latest.rfind('-').map_or(0, |hyphen| hyphen + 1));
    let next = last.parse::<u32>().ok().filter(|_| counts || last.len() == 4);
    match next.map(|last_number| format!("{start}{:01$}", last_number + 1, last.len())) {
        Some(next) if next.len() == latest.len() => next,
        _ => format!("{latest}-0001"),
    }
}

#[cfg(test)]
mod tests {
    use super::next_version;

    #[test]
    fn a_new_version_sorts_last() {
        let next = |latest| next_version(latest, "2027-01-02T12:00:00Z".parse().unwrap());
        assert_eq!(next(None), "2027-01-02-120000-0000");
        assert_eq!(next(Some("00000000000000")), "2027-01-02-120000-0000");
        assert_eq!(next(Some("2027-01-02-120000-0000")), "2027-01-02-120000-0001");
        assert_eq!(next(Some("2030-01-01-000000")), "2030-01-01-000000-0001");
        assert_eq!(next(Some("0009")), "0010");
        assert_eq!(next(Some("9")), "9-0001");
        assert_eq!(next(Some("9-0001")), "9-0002");
    }

    #[test]
    fn two_branches_get_two_versions_within_a_second() {
        let at = |time: &str| next_version(Some("2027-01-02-120000-0001"), time.parse().unwrap());
        assert_eq!(at("2027-01-02T12:00:00.25Z"), "2027-01-02-120000-2500");
        assert_eq!(at("2027-01-02T12:00:00.75Z"), "2027-01-02-120000-7500");
    }
}
