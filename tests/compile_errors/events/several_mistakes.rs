use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(
    becomes("large", "totl > 1000 AND id = 'x'"),
    updated("status_changed"),
    deleted(when = "id = 1"),
    updated("renumbered", changed(numbr)),
)]
pub struct Order {
    id: i32,
    number: String,
    total: bigdecimal::BigDecimal,
}

fn main() {}
