//! The model of this example, which the manual's page on listeners uses too.

use diesel::prelude::*;
use protobase::prelude::*;

diesel::table! {
    users {
        id -> Int4,
        email -> Text,
        is_admin -> Bool,
    }
}

/// Listeners need no `#[events]`, and so no triggers.
#[derive(Debug, Queryable, Selectable, Identifiable, Resource)]
#[diesel(table_name = users)]
pub struct User {
    pub id: i32,
    pub email: String,
    pub is_admin: bool,
}
