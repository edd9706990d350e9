//! What the database says it captures. Any build of any service can work from this alone.

use std::collections::HashMap;

use diesel::pg::sql_state::UNDEFINED_FUNCTION;
use diesel::prelude::*;
use diesel::result::Error::DatabaseError;
use diesel::sql_types::{BigInt, Text};

use super::schema::Format;
use super::{Epoch, Store, WithRows};
use crate::error::{Error, Result};
use crate::resource::Descriptor;

/// The resources as migrations last described them.
#[derive(Debug, Default)]
pub struct Catalog {
    pub epoch: Epoch,
    pub resources: HashMap<String, Descriptor>,
    /// By resource.
    pub lineages: HashMap<String, Lineage>,
}

/// How a resource stands among those that its table has been captured as.
#[derive(Debug, serde::Deserialize)]
pub struct Lineage {
    /// Equal for all of them.
    pub origin: String,
    /// Whether this one has the triggers now.
    pub captured: bool,
}

impl Catalog {
    pub fn load(store: &Store) -> Result<Self> {
        let query = store.sql(include_str!("catalog.sql")).rows::<(Text, BigInt, Text, BigInt)>();
        let outdated = |how: &str| Error::NotMigrated(vec![format!("Protobase's tables {how}")]);
        let (marker, number, json, incarnation): (String, _, String, _) =
            match store.run(|conn| query.get_result(conn).optional()) {
                Err(Error::Database(DatabaseError(_, cause)))
                    if cause.sqlstate() == Some(UNDEFINED_FUNCTION) =>
                {
                    return Err(outdated("are in an earlier format"));
                }
                row => row?.ok_or_else(|| outdated("lack their contents"))?,
            };
        let damaged =
            |error| Error::Stored(format!("the table of resources is damaged or too new: {error}"));
        serde_json::from_str::<Format>(&marker).map_err(damaged)?.check()?;
        let (resources, lineages) = serde_json::from_str(&json).map_err(damaged)?;
        Ok(Self { epoch: Epoch { incarnation, number }, resources, lineages })
    }

    /// Stands for the resource's table, through all renames.
    pub fn origin<'a>(&'a self, resource: &'a str) -> &'a str {
        self.lineages.get(resource).map_or(resource, |lineage| &lineage.origin)
    }

    /// What captures the resource's table now: the resource itself, unless it was renamed.
    pub fn current(&self, resource: &str) -> Option<&Descriptor> {
        let origin = self.origin(resource);
        let is_heir = |lineage: &Lineage| lineage.captured && lineage.origin == origin;
        let own = self.lineages.get_key_value(resource).filter(|(_, own)| own.captured);
        let heir = own.or_else(|| self.lineages.iter().find(|(_, lineage)| is_heir(lineage)));
        self.resources.get(heir.map_or(resource, |(name, _)| name))
    }

    /// The resource that a person named.
    pub fn resource(&self, name: &str) -> Result<&Descriptor> {
        self.resources.get(name).ok_or_else(|| {
            let remedy = if self.resources.is_empty() {
                "give it events or history, and run `cargo protobase migrate`".into()
            } else {
                crate::suggest::remedy(name, self.resources.keys().map(String::as_str))
            };
            Error::Invalid(format!("the database has no resource `{name}`: {remedy}"))
        })
    }
}
