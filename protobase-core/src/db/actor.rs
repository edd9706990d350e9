use crate::resource::Actor;
use crate::store::{Schemas, quote};

/// The statement that names the actor, or nobody, until the transaction ends.
///
/// `SET` rather than `set_config`: it is not planned and takes no snapshot.
pub(crate) fn set_actor_sql(schemas: &Schemas, actor: Option<&Actor>) -> String {
    let json = actor.map(|actor| serde_json::json!(actor).to_string()).unwrap_or_default();
    format!("SET LOCAL {}.actor = {}", quote::identifier(schemas.changes()), quote::literal(&json))
}
