use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[resource(histroy)]
pub struct Order {
    id: i32,
    #[resource(sensitve)]
    notes: Option<String>,
}

fn main() {}
