//! The user's project: its configuration, resources, migrations and lock file.

mod artifacts;
pub mod lockfile;
pub mod migrations;
mod tables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Metadata, MetadataCommand, Package};
use protobase::__private::{Descriptor, Schemas};
use serde::Deserialize;

use crate::environment::Environment;

/// Which project, and which of its code.
#[derive(clap::Args)]
pub struct Selection {
    /// Look for resources in this package and what it depends on [default: the project's packages]
    #[arg(short, long = "package", value_name = "NAME")]
    packages: Vec<String>,
    /// Features to build with, separated by commas
    #[arg(short = 'F', long, value_delimiter = ',')]
    features: Vec<String>,
    /// The migrations folder [default: MIGRATION_DIRECTORY, the one in diesel.toml, or the nearest
    /// `migrations`]
    #[arg(long, value_name = "FOLDER")]
    migration_dir: Option<PathBuf>,
    /// Diesel's configuration [default: DIESEL_CONFIG_FILE, or the nearest diesel.toml]
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
}

/// `[package.metadata.protobase]` or `[workspace.metadata.protobase]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Configuration {
    schema: Option<String>,
    jobs_schema: Option<String>,
    packages: Vec<String>,
    features: Vec<String>,
}

pub struct Project {
    /// Holds the lock file. The same whichever of its folders the command runs in.
    pub root: PathBuf,
    pub migrations: PathBuf,
    pub schemas: Schemas,
    workspace: PathBuf,
    packages: Vec<String>,
    features: Vec<String>,
}

impl Project {
    pub fn find(selection: Selection, environment: &Environment) -> Result<Self> {
        let metadata = MetadataCommand::new()
            .no_deps()
            .exec()
            .context("this command reads the project's source, so run it inside a Cargo project")?;
        let here = std::env::current_dir()?;
        let workspace = metadata.workspace_root.as_std_path();
        let root = root(&here, &metadata);
        let migrations = match selection.migration_dir.or(environment.path("MIGRATION_DIRECTORY")) {
            Some(folder) => folder,
            None => {
                let config_file = selection.config_file.or(environment.path("DIESEL_CONFIG_FILE"));
                migrations::folder(&root, &here, config_file)?
            }
        };

        let members = metadata.workspace_packages();
        let mut users: Vec<_> = members.iter().copied().filter(|p| uses_protobase(p)).collect();
        // When the migrations have a crate to themselves, the models are in the others.
        if users.iter().any(|package| folder(package).starts_with(&root)) {
            users.retain(|package| folder(package).starts_with(&root));
        }
        let at_root = members.iter().copied().filter(|package| folder(package) == root);
        let configuration = configuration(&metadata, at_root.chain(users.iter().copied()))?;
        let defaults = Schemas::default();
        let schemas = Schemas::new(
            configuration.schema.as_deref().unwrap_or(defaults.changes()),
            configuration.jobs_schema.as_deref().unwrap_or(defaults.jobs()),
        )?;
        let users = users.iter().map(|package| package.name.to_string()).collect();
        let choices = [selection.packages, configuration.packages, users];
        let Some(packages) = choices.into_iter().find(|packages| !packages.is_empty()) else {
            bail!("no package here depends on protobase-core: add it to Cargo.toml");
        };
        let features = [selection.features, configuration.features].concat();
        Ok(Self { root, migrations, schemas, workspace: workspace.into(), packages, features })
    }

    /// Builds the project and reads its resources out of the result, running none of its programs.
    pub fn resources(&self) -> Result<Vec<Descriptor>> {
        let built = artifacts::build(self)?;
        let declared = tables::declared_in(&built.sources);
        let found = built.resources.iter().map(|resource| tables::complete(resource, &declared));
        let mut found = found.collect::<Result<Vec<_>>>()?;
        // A model with triggers comes before others of its table, which have the same name.
        found.sort_by_cached_key(|r| (r.name.clone(), !r.needs_triggers(), format!("{r:?}")));
        // One file can be a module of several binaries.
        found.dedup();
        Ok(found)
    }
}

fn root(here: &Path, metadata: &Metadata) -> PathBuf {
    let workspace = metadata.workspace_root.as_std_path();
    let above = || here.ancestors().take_while(|folder| folder.starts_with(workspace));
    let has_migrations = |folder: &&Path| migrations::directly_in(folder).is_some();
    let marked = |folder: &&Path| {
        ["diesel.toml", lockfile::NAME].iter().any(|file| folder.join(file).is_file())
    };
    let packages = metadata.workspace_packages();
    let package = || above().find(|above| packages.iter().any(|p| folder(p) == *above));
    let mut with_migrations =
        packages.iter().map(|p| folder(p)).filter(|f| marked(f) || has_migrations(f));
    let only = with_migrations.next().filter(|_| with_migrations.next().is_none());
    let found = above().find(marked).or_else(|| above().find(has_migrations));
    found.or_else(package).or(only).unwrap_or(workspace).into()
}

fn folder(package: &Package) -> &Path {
    package.manifest_path.parent().unwrap_or(&package.manifest_path).as_std_path()
}

fn uses_protobase(package: &Package) -> bool {
    let mut normal = package
        .dependencies
        .iter()
        .filter(|dependency| dependency.kind == cargo_metadata::DependencyKind::Normal);
    normal.any(|dependency| dependency.name == artifacts::LIBRARY)
}

/// The packages' table, which must be the same wherever it appears, or else the workspace's.
fn configuration<'a>(
    metadata: &Metadata,
    packages: impl Iterator<Item = &'a Package>,
) -> Result<Configuration> {
    let mut tables = packages.filter_map(|p| Some((&p.name, p.metadata.get("protobase")?)));
    let first = tables.next();
    if let Some((name, table)) = first
        && let Some((other, _)) = tables.find(|(_, other)| *other != table)
    {
        bail!(
            "[package.metadata.protobase] differs between `{name}` and `{other}`: \
             keep one [workspace.metadata.protobase] instead"
        );
    }
    let table = first.map(|(_, table)| table).or(metadata.workspace_metadata.get("protobase"));
    let read = table.map(Configuration::deserialize).transpose();
    Ok(read.context("cannot read `metadata.protobase` in Cargo.toml")?.unwrap_or_default())
}
