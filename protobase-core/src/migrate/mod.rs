//! Comparing the database with the resources, and the migrations that close the gap.
//!
//! [`inspect`] does all the reading. Everything after it is a pure function of what it read.

mod drift;
mod inspect;
mod lineage;
pub mod lock;
mod old_values;
mod plan;
mod resolve;
mod schemas;
mod script;
mod state;
mod steps;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;

pub use drift::{check, drift, watch};
pub use inspect::inspect;
pub use plan::{Migration, Plan, plan, resource_sql};

use crate::error::Result;
use crate::resource::Descriptor;
use crate::store::Schemas;

/// Brings the database up to date with these resources, writing no files. `lock` is as for `plan`.
pub fn install(
    conn: &mut PgConnection,
    schemas: &Schemas,
    resources: &[Descriptor],
    lock: Option<&lock::Lock>,
) -> Result<()> {
    let resources: Vec<_> = resources.iter().collect();
    let database = inspect(conn, schemas, &resources)?;
    for migration in plan(schemas, &resources, &database, lock)?.migrations {
        conn.transaction(|conn| conn.batch_execute(&migration.up))?;
    }
    Ok(())
}
