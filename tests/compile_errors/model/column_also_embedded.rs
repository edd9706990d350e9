use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[resource(sensitive)]
    iban: Option<String>,
    #[diesel(embed)]
    refund: Refund,
}

#[derive(Field)]
#[diesel(table_name = orders)]
pub struct Refund {
    iban: Option<String>,
}

fn main() {}
