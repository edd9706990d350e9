use protobase::prelude::*;
use protobase_tests::orders::schema::orders;

#[derive(Debug, Clone, diesel::AsExpression, Field)]
#[diesel(sql_type = diesel::sql_types::Text)]
pub enum Action {
    Publish,
    Yank,
}

#[derive(Resource)]
#[diesel(table_name = orders)]
#[events(created(when = "number = 'yank'"))]
pub struct Order {
    id: i32,
    number: Action,
}

fn main() {}
