use protobase::prelude::*;
use protobase_tests::orders::{Status, schema::orders};

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[resource(default = 5)]
    number: String,
    #[resource(default = "opne")]
    status: Status,
}

fn main() {}
