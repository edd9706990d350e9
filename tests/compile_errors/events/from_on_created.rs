use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(created(from = "id = 1"))]
pub struct Order {
    id: i32,
}

fn main() {}
