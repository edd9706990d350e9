use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(created("rush", match = is_rush))]
pub struct Order {
    id: i32,
}

fn is_rush(order: &Order) -> bool {
    order.id > 1
}

fn main() {}
