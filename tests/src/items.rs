//! A small resource for tests that are about what happens after capture.

use diesel::prelude::*;
use protobase::prelude::*;
use protobase::testing::TestDatabase;

diesel::table! {
    items (id) {
        id -> Int4,
        shop -> Text,
        n -> Int4,
    }
}

pub const CREATE_SQL: &str = "create table items (id int primary key, shop text not null default 'north', n int not null default 0)";

#[derive(Debug, Clone, Queryable, Selectable, Resource)]
#[diesel(table_name = items)]
#[resource(history)]
#[events(crud, updated("unlucky", match = is_unlucky))]
pub struct Item {
    pub id: i32,
    #[resource(tenant)]
    pub shop: String,
    pub n: i32,
}

/// Setting `n` to this panics the condition of `items.unlucky`.
pub const UNLUCKY: i32 = -13;

fn is_unlucky(change: &Change<Item>) -> bool {
    assert_ne!(change.record().n, UNLUCKY, "unlucky");
    false
}

/// A database with the table and its triggers.
pub fn database() -> TestDatabase {
    let database = TestDatabase::new();
    database.execute(CREATE_SQL);
    database.install::<Item>();
    database
}

/// The id of an event of the change with this sequence, by what history has stored of it.
pub fn event_id(database: &TestDatabase, sequence: i64, event: &str) -> String {
    database.value(&format!(
        "select format('evt_%s-%s_{event}', to_hex((extract(epoch from started_at) * 1000000)::bigint), write_id) \
         from changes.history where sequence = {sequence}"
    ))
}

/// The record's id and `n`.
pub fn state(event: &Event<Item>) -> (i32, i32) {
    (event.record().id, event.record().n)
}
