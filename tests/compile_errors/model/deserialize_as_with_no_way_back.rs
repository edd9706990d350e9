use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Resource)]
#[diesel(table_name = orders)]
pub struct Order {
    id: i32,
    #[diesel(deserialize_as = String)]
    number: Number,
}

#[derive(Debug, Clone)]
pub struct Number(pub String);

impl From<String> for Number {
    fn from(text: String) -> Self {
        Self(text)
    }
}

fn main() {}
