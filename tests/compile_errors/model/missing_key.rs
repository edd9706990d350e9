use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(crud)]
pub struct Order {
    number: String,
    #[resource(sensitive)]
    iban: Option<String>,
}

fn main() {}
