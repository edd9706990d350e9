use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[resource(sensitive)]
pub struct Order {
    id: i32,
    #[resource(history)]
    notes: Option<String>,
}

fn main() {}
