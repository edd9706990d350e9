use diesel::query_builder::SqlQuery;

use super::Protobase;
use crate::db::{Db, set_actor_sql};
use crate::error::Result;
use crate::resource::Actor;

impl Protobase {
    /// A connection from the pool, with no actor yet.
    pub fn db(&self) -> Result<Db> {
        self.db.connect()
    }

    /// The statement that names the actor until the transaction ends, for apps that keep their own
    /// connections, diesel-async's included. Outside a transaction it does nothing.
    pub fn set_actor(&self, actor: &Actor) -> SqlQuery {
        diesel::sql_query(set_actor_sql(self.store.schemas(), Some(actor)))
    }
}
