//! What the database says it captures. Any build of any service can work from this alone.

use std::collections::HashMap;

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Integer, Text};

use super::{Store, schema};
use crate::error::{Error, Result};
use crate::resource::Descriptor;

/// The resources as migrations last described them.
#[derive(Debug, Default)]
pub struct Catalog {
    /// Raised whenever the catalog changes or stored changes are rewritten.
    pub epoch: i64,
    pub resources: HashMap<String, Descriptor>,
}

impl Catalog {
    pub fn load(store: &Store) -> Result<Self> {
        #[derive(QueryableByName)]
        struct Row {
            #[diesel(sql_type = Integer)]
            format: i32,
            #[diesel(sql_type = BigInt)]
            epoch: i64,
            #[diesel(sql_type = Text)]
            resources: String,
        }
        let query = store.sql(
            "select format, epoch, (select coalesce(jsonb_object_agg(name, descriptor), '{}')::text \
             from {changes}.resources) as resources from {changes}.protobase_changes",
        );
        let row: Row = store.run(|conn| query.get_result(conn))?;
        schema::check_format(row.format)?;
        let resources = serde_json::from_str(&row.resources).map_err(|error| {
            Error::Stored(format!("the table of resources is damaged: {error}"))
        })?;
        Ok(Self { epoch: row.epoch, resources })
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
