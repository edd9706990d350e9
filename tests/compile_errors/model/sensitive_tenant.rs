use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[resource(sensitive, tenant)]
    number: String,
}

fn main() {}
