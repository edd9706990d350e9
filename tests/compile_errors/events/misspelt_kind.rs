use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(craeted)]
pub struct Order {
    id: i32,
}

fn main() {}
