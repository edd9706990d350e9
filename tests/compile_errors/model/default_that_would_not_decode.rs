use protobase::prelude::*;

diesel::table! { notes (id) { id -> Int4, rank -> Int4, extra -> Jsonb } }

#[derive(Resource)]
#[diesel(table_name = notes)]
pub struct Note {
    id: i32,
    #[resource(default = 1.0)]
    rank: i32,
    #[resource(default = "{a: 1}")]
    extra: serde_json::Value,
}

fn main() {}
