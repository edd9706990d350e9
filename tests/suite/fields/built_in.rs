//! The types that Diesel itself reads.

use std::ops::Bound;

use bigdecimal::BigDecimal;
use diesel::data_types::{PgDate, PgInterval, PgMoney, PgTime, PgTimestamp};

use super::round_trip::round_trip;
use super::samples::*;

type Bounds<T> = (Bound<T>, Bound<T>);

const INFINITIES: &[&str] = &["infinity", "-infinity"];

round_trip! {
    scalars, "create extension citext",
    flag: bool = Bool, "bool", Samples::among(&["true", "false"]);
    small: i16 = Int2, "int2", integers(i16::MIN, i16::MAX);
    medium: i32 = Int4, "int4", integers(i32::MIN, i32::MAX);
    big: i64 = Int8, "int8", integers(i64::MIN, i64::MAX);
    object: u32 = Oid, "oid", integers(0, u32::MAX).printed_differently();
    single: f32 = Float4, "float4", reals();
    double: f64 = Float8, "float8", doubles();
    exact: BigDecimal = Numeric, "numeric", decimals();
    cents: PgMoney = Money, "money", Samples::among(&["0", "-0.05", "999.99", "-1234567.89", "92233720368547758.07"]);
    words: String = Text, "text", texts();
    boxed: Box<str> = Text, "varchar", texts();
    shared: std::sync::Arc<str> = Text, "text", texts();
    borrowed: std::borrow::Cow<'static, str> = Text, "text", texts();
    padded: String = Text, "char(30)", texts();
    caseless: String = Citext, "citext", texts();
    blob: Vec<u8> = Bytea, "bytea", bytes();
    token: uuid::Uuid = Uuid, "uuid", uuids();
    written: serde_json::Value = Json, "json", documents().and(&[r#""\u0000""#]);
    parsed: serde_json::Value = Jsonb, "jsonb", documents();
    host: ipnet::IpNet = Inet, "inet", addresses();
    peer: ipnetwork::IpNetwork = Inet, "inet", addresses();
    block: ipnet::IpNet = Cidr, "cidr", Samples::among(&["10.0.0.0/8", "1.2.3.4/32", "2001:db8::/32"]).printed_differently();
    card: [u8; 6] = MacAddr, "macaddr", macs(6);
    long_card: [u8; 8] = MacAddr8, "macaddr8", macs(8);
}

round_trip! {
    dates_and_times, "",
    chrono_utc: chrono::DateTime<chrono::Utc> = Timestamptz, "timestamptz", timestamps(262_142);
    chrono_local: chrono::DateTime<chrono::Local> = Timestamptz, "timestamptz", timestamps(9999);
    chrono_naive: chrono::NaiveDateTime = Timestamp, "timestamp", timestamps(262_142);
    chrono_naive_utc: chrono::NaiveDateTime = Timestamptz, "timestamptz", timestamps(9999).printed_differently();
    chrono_date: chrono::NaiveDate = Date, "date", dates(262_142);
    chrono_time: chrono::NaiveTime = Time, "time", times();
    chrono_delta: chrono::TimeDelta = Interval, "interval", intervals().printed_differently();
    time_offset: time::OffsetDateTime = Timestamptz, "timestamptz", timestamps(9999);
    time_primitive: time::PrimitiveDateTime = Timestamp, "timestamp", timestamps(9999);
    time_date: time::Date = Date, "date", dates(9999);
    time_time: time::Time = Time, "time", times();
    jiff_instant: jiff::Timestamp = Timestamptz, "timestamptz", timestamps(9999);
    jiff_civil: jiff::civil::DateTime = Timestamp, "timestamp", timestamps(9999);
    jiff_date: jiff::civil::Date = Date, "date", dates(9999);
    jiff_time: jiff::civil::Time = Time, "time", times();
    system: std::time::SystemTime = Timestamp, "timestamp", timestamps(294_276);
    raw_timestamp: PgTimestamp = Timestamp, "timestamp", timestamps(294_276).and(INFINITIES);
    raw_date: PgDate = Date, "date", dates(5_874_897).and(INFINITIES);
    raw_time: PgTime = Time, "time", times().and(&["24:00:00"]);
    raw_interval: PgInterval = Interval, "interval", intervals();
}

round_trip! {
    arrays_and_ranges, "create domain document as jsonb",
    numbers: Vec<i64> = Array<Int8>, "int8[]", integers(i64::MIN, i64::MAX).arrays(false);
    words: Vec<Option<String>> = Array<Nullable<Text>>, "text[]", texts().arrays(true);
    floats: Vec<f64> = Array<Float8>, "float8[]", doubles().arrays(false);
    exact: Vec<Option<BigDecimal>> = Array<Nullable<Numeric>>, "numeric[]", decimals().arrays(true);
    blobs: Vec<Vec<u8>> = Array<Bytea>, "bytea[]", bytes().arrays(false);
    many: Vec<Option<serde_json::Value>> = Array<Nullable<Jsonb>>, "jsonb[]", documents().arrays(true);
    in_domain: serde_json::Value = Jsonb, "document", documents();
    moments: Vec<jiff::Timestamp> = Array<Timestamptz>, "timestamptz[]", timestamps(9999).arrays(false);
    span: Bounds<i32> = Range<Int4>, "int4range", Samples::among(&["[1,5]", "(,-3)", "[2,)", "(,)"]);
    stay: Bounds<chrono::DateTime<chrono::Utc>> = Range<Timestamptz>, "tstzrange", Samples::among(&["[2030-01-01 12:00:00.5+02,2031-01-01]", "(0044-03-15 BC,)"]);
    spans: Vec<Bounds<i32>> = Multirange<Int4>, "int4multirange", Samples::among(&["{}", "{[1,2]}", "{(,0),[5,7)}"]).printed_differently();
}
