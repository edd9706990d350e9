use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[diesel(embed)]
    details: Details,
}

#[derive(Debug, Clone)]
pub struct Details {
    pub number: String,
}

fn main() {}
