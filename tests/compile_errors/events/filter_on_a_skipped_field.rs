use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(created(when = "notes:*"))]
pub struct Order {
    id: i32,
    #[resource(skip)]
    notes: Option<String>,
}

fn main() {}
