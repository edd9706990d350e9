//! What the compile errors about a field's type advise does compile, and works.

use std::net::SocketAddr;
use std::path::PathBuf;

use protobase::prelude::*;

diesel::table! {
    releases (id) {
        id -> Int4,
        action -> Text,
        code -> Int4,
        mirror -> Text,
        token -> Text,
    }
}

#[derive(Debug, Clone, diesel::AsExpression, Field)]
#[diesel(sql_type = diesel::sql_types::Text)]
#[field(rename_all = "snake_case")]
enum Action {
    Yank,
}

#[derive(Debug, Clone, diesel::AsExpression, Field)]
#[diesel(sql_type = diesel::sql_types::Integer)]
#[field(integer, rename_all = "snake_case")]
enum Code {
    Yank = 1,
}

#[derive(Debug, Clone, Field)]
#[field(text)]
struct Mirror(Box<SocketAddr>);

impl std::str::FromStr for Mirror {
    type Err = std::net::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Box::new).map(Self)
    }
}

impl std::fmt::Display for Mirror {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Resource)]
#[allow(dead_code)]
struct Release {
    id: i32,
    action: Action,
    code: Code,
    mirror: Mirror,
    /// Another crate's type, with no way back to a `String`.
    #[diesel(deserialize_as = String)]
    #[resource(sensitive)]
    token: PathBuf,
}

#[test]
fn a_model_that_follows_it_is_read_and_filtered() {
    let release = Release::decode(&["1", r#""yank""#, "1", r#""192.0.2.1:80""#]).unwrap();
    let filter = filter!(Release, "action = 'yank' AND code = 'yank' AND mirror = '*:80'");
    assert!(filter.matches(&release, jiff::Timestamp::UNIX_EPOCH));
    assert!(Release::descriptor().field_of("token").unwrap().sensitive);
}
