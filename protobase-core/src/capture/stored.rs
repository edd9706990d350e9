//! Working with what is installed, without the resources' source.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::result::Error::RollbackTransaction;
use diesel::sql_types::{Nullable, Text};

use super::{Capture, image::SETTINGS};
use crate::error::{Error, Result};
use crate::store::Schemas;
use crate::suggest;

/// What the resource's triggers were last generated for.
pub fn load(conn: &mut PgConnection, schemas: &Schemas, resource: &str) -> Result<Capture> {
    #[derive(QueryableByName)]
    struct Row {
        #[diesel(sql_type = Text)]
        name: String,
        #[diesel(sql_type = Nullable<Text>)]
        capture: Option<String>,
    }
    let query = "select name, case when name = $1 then capture::text end as capture \
                 from {changes}.resources";
    let rows: Vec<Row> =
        diesel::sql_query(schemas.render(query)).bind::<Text, _>(resource).load(conn)?;
    let Some(capture) = rows.iter().find_map(|row| row.capture.as_ref()) else {
        let remedy = suggest::remedy(resource, rows.iter().map(|row| row.name.as_str()));
        return Err(Error::Invalid(format!("no resource is named `{resource}`: {remedy}")));
    };
    serde_json::from_str(capture)
        .map_err(|error| Error::Stored(format!("the table of resources is damaged: {error}")))
}

/// Reads under the settings of images. Rolling back leaves the caller's transaction as it was.
pub fn pinned<T>(
    conn: &mut PgConnection,
    read: impl FnOnce(&mut PgConnection) -> Result<T>,
) -> Result<T> {
    let settings = SETTINGS.iter().chain(&[("jit", "off")]);
    let settings: String =
        settings.map(|(name, to)| format!("set local {name} = '{to}';")).collect();
    let mut outcome = None;
    let ending = conn.transaction::<T, _, _>(|conn| {
        conn.batch_execute(&settings)?;
        outcome = Some(read(conn));
        Err(RollbackTransaction)
    });
    match (ending, outcome) {
        (Err(RollbackTransaction), Some(outcome)) => outcome,
        (ending, _) => Ok(ending?),
    }
}
