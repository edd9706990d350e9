//! Types that derive `Field`.

use std::marker::PhantomData;

use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::sql_types::{BigInt, Int4, Jsonb, SmallInt, Text};
use diesel::types::Enum;
use protobase::Field;

use super::round_trip::round_trip;
use super::samples::{Samples, integers};

pub mod sql_types {
    #[derive(diesel::SqlType, diesel::QueryId)]
    #[diesel(postgres_type(name = "stage"), enum_type)]
    pub struct StageType;

    #[derive(diesel::SqlType, diesel::QueryId)]
    #[diesel(postgres_type(name = "scheme"))]
    pub struct SchemeType;

    #[derive(diesel::SqlType, diesel::QueryId)]
    #[diesel(postgres_type(name = "listing"))]
    pub struct ListingType;
}

#[derive(Debug, Clone, Enum, Field)]
#[diesel(sql_type = sql_types::StageType)]
enum Stage {
    NotStarted,
    #[diesel(rename = "it's \"done\"")]
    Done,
}

#[derive(Debug, Clone, Enum, Field)]
#[diesel(sql_type = Text, rename_all = "kebab-case")]
enum Transport {
    HTTPStream,
    CarrierPigeon,
}

#[derive(Debug, Clone, Enum, Field)]
#[diesel(sql_type = SmallInt)]
enum Level {
    Low = -1,
    High = 10,
}

#[derive(Debug, Clone, Enum, Field)]
#[diesel(sql_type = BigInt)]
#[repr(i64)]
enum Mask {
    Lowest = 1,
    Highest = 4_611_686_018_427_387_904,
}

#[derive(Debug, Clone, diesel_derive_enum::DbEnum, Field)]
#[ExistingTypePath = "sql_types::SchemeType"]
enum Scheme {
    HTTPStream,
    #[db_rename = "mail"]
    CarrierPigeon,
}

#[derive(Debug, Clone, diesel_derive_enum::DbEnum, Field)]
#[ExistingTypePath = "sql_types::ListingType"]
#[DbValueStyle = "verbatim"]
enum Listing {
    All,
    ModeratorView,
}

/// Its `FromSql` spells the labels in a way that no attribute shows.
#[derive(Debug, Clone, diesel::AsExpression, FromSqlRow, Field)]
#[diesel(sql_type = Text)]
enum ByHand {
    InProgress,
    Done,
}

#[derive(Debug, Clone, FromSqlRow, Field)]
struct Id<T>(i32, PhantomData<T>);

#[derive(Debug, Clone, FromSqlRow, Field, serde::Serialize, serde::Deserialize)]
#[field(json)]
struct Settings {
    theme: String,
    sizes: Vec<u64>,
}

#[derive(Debug, Clone, FromSqlRow, Field)]
#[field(text)]
struct Endpoint(std::net::SocketAddr);

impl std::str::FromStr for Endpoint {
    type Err = std::net::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! from_sql {
    ($type:ty, $sql:ty, |$read:ident: $plain:ty| $convert:expr) => {
        impl FromSql<$sql, Pg> for $type {
            fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
                let $read = <$plain as FromSql<$sql, Pg>>::from_sql(value)?;
                Ok($convert)
            }
        }
    };
}

from_sql!(ByHand, Text, |text: String| if text == "done" { Self::Done } else { Self::InProgress });
from_sql!(Id<Stage>, Int4, |id: i32| Self(id, PhantomData));
from_sql!(Settings, Jsonb, |json: serde_json::Value| serde_json::from_value(json)?);
from_sql!(Endpoint, Text, |text: String| text.parse()?);

const STAGES: &[&str] = &["NotStarted", "it's \"done\""];

round_trip! {
    enums_and_newtypes,
    "create type stage as enum ('NotStarted', 'it''s \"done\"');
     create type scheme as enum ('http_stream', 'mail');
     create type listing as enum ('All', 'ModeratorView')",
    stage: Stage = StageType, "stage", Samples::among(STAGES);
    stages: Vec<Stage> = Array<StageType>, "stage[]", Samples::among(STAGES).arrays(false);
    transport: Transport = Text, "text", Samples::among(&["h-t-t-p-stream", "carrier-pigeon"]);
    level: Level = Int2, "int2", Samples::among(&["-1", "10"]);
    mask: Mask = Int8, "int8", Samples::among(&["1", "4611686018427387904"]);
    scheme: Scheme = SchemeType, "scheme", Samples::among(&["http_stream", "mail"]);
    listing: Listing = ListingType, "listing", Samples::among(&["All", "ModeratorView"]);
    by_hand: ByHand = Text, "text", Samples::among(&["in_progress", "done"]).printed_differently();
    owner: Id<Stage> = Int4, "int4", integers(i32::MIN, i32::MAX);
    settings: Settings = Jsonb, "jsonb", Samples::among(&[r#"{"theme": "é\n", "sizes": [18446744073709551615]}"#]).printed_differently();
    endpoint: Endpoint = Text, "text", Samples::among(&["192.0.2.1:80", "[2001:db8::1]:443"]);
}
