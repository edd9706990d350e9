//! A column of a composite type, read by a hand-written `Field`.

use protobase::{BoxError, Field, Resource};

use crate::resources::feed::Feed;

diesel::table! {
    prices (id) {
        id -> Int4,
        amount -> Text,
    }
}

#[derive(Debug, Clone)]
struct Printed(String);

impl Field for Printed {
    fn from_text(text: &str) -> Result<Self, BoxError> {
        Ok(Self(text.into()))
    }

    fn to_text(&self) -> String {
        self.0.clone()
    }
}

#[derive(Resource)]
#[events(created)]
#[allow(dead_code)]
struct Price {
    id: i32,
    amount: Printed,
}

#[test]
fn it_arrives_as_postgres_prints_it() {
    let feed = Feed::<Price>::new(
        "create type amount as (currency text, value numeric);
         create table prices (id int primary key, amount amount not null)",
    );
    let events = feed.write("insert into prices values (1, ('EUR', 1.50))", 1);
    assert_eq!(events[0].record().amount.0, "(EUR,1.50)");
}
