use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(crud, updated(when = "id = 1"), created("first"), deleted("first"))]
pub struct Order {
    id: i32,
}

fn main() {}
