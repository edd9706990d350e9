use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[resource(with = upper)]
    number: String,
}

mod upper {
    pub fn to_text(number: &str) -> String {
        number.to_uppercase()
    }
}

fn main() {}
