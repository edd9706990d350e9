//! Compiled filters, against PostgreSQL and by example.

mod against_postgres;
mod columns;
mod examples;

use bigdecimal::BigDecimal;
use protobase::prelude::*;

diesel::table! {
    items (id) {
        id -> Int4,
        count -> Nullable<Int4>,
        big -> Int8,
        price -> Nullable<Numeric>,
        ratio -> Nullable<Float8>,
        name -> Nullable<Text>,
        code -> Text,
        active -> Nullable<Bool>,
        size -> Nullable<Text>,
        level -> Nullable<Int4>,
        day -> Nullable<Date>,
        seen -> Nullable<Timestamptz>,
        opens -> Nullable<Time>,
        takes -> Nullable<Interval>,
        token -> Nullable<Uuid>,
        host -> Nullable<Inet>,
        tags -> Nullable<Array<Nullable<Text>>>,
        meta -> Nullable<Jsonb>,
        weight -> Nullable<Float4>,
    }
}

#[derive(Debug, Clone, Field)]
enum Size {
    Small,
    ExtraLarge,
}

#[derive(Debug, Clone, Field)]
#[repr(i32)]
enum Level {
    Low = 1,
    High = 5,
}

#[derive(Resource)]
#[events(created)]
#[allow(dead_code)]
struct Item {
    id: i32,
    count: Option<i32>,
    big: i64,
    price: Option<BigDecimal>,
    ratio: Option<f64>,
    name: Option<String>,
    code: String,
    active: Option<bool>,
    size: Option<Size>,
    level: Option<Level>,
    day: Option<chrono::NaiveDate>,
    seen: Option<jiff::Timestamp>,
    opens: Option<time::Time>,
    takes: Option<diesel::data_types::PgInterval>,
    token: Option<uuid::Uuid>,
    host: Option<ipnet::IpNet>,
    tags: Option<Vec<Option<String>>>,
    meta: Option<serde_json::Value>,
    weight: Option<f32>,
}
