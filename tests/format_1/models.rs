//! The models of the database that was recorded in format 1: one for each form of trigger.

use diesel::prelude::*;
use protobase::Resource;

diesel::table! { parcels (id) { id -> Int4, depot -> Text, n -> Int4, code -> Nullable<Text> } }
diesel::table! { labels (id) { id -> Int4, n -> Int4 } }

#[derive(Queryable, Resource)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
pub struct Parcel {
    pub id: i32,
    #[resource(tenant)]
    pub depot: String,
    pub n: i32,
    #[resource(sensitive)]
    pub code: Option<String>,
}

#[derive(Queryable, Resource)]
#[resource(capture = "rows")]
#[events(crud)]
#[allow(dead_code)]
pub struct Label {
    pub id: i32,
    pub n: i32,
}
