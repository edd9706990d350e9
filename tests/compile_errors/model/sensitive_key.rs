use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    #[resource(sensitive)]
    id: i32,
    number: String,
}

fn main() {}
