//! A web shop's orders, with every kind of event.

use bigdecimal::BigDecimal;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use protobase::prelude::*;

use self::schema::orders;

/// Creates the table and its enum.
pub const CREATE_SQL: &str = include_str!("orders.sql");

pub mod schema {
    pub mod sql_types {
        #[derive(diesel::SqlType, diesel::QueryId)]
        #[diesel(postgres_type(name = "order_status"), enum_type)]
        pub struct OrderStatus;
    }

    diesel::table! {
        use diesel::sql_types::*;
        use super::sql_types::OrderStatus;

        orders (id) {
            id -> Int4,
            number -> Text,
            status -> OrderStatus,
            total -> Numeric,
            notes -> Nullable<Text>,
            iban -> Nullable<Text>,
            deleted_at -> Nullable<Timestamptz>,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, diesel::types::Enum, Field)]
#[diesel(sql_type = schema::sql_types::OrderStatus, rename_all = "snake_case")]
pub enum Status {
    Open,
    Paid,
    Shipped,
    Cancelled,
}

#[derive(Debug, Clone, Queryable, Selectable, Resource)]
#[diesel(table_name = orders)]
#[resource(history)]
#[events(
    crud,
    becomes("large", "total > 1000"),
    updated("statusChanged", changed(status)),
    updated("refundAccountChanged", changed(iban)),
    updated("reopened", from = "status = 'cancelled'", when = "status != 'cancelled'"),
    created("rush", match = is_rush),
)]
pub struct Order {
    pub id: i32,
    pub number: String,
    pub status: Status,
    pub total: BigDecimal,
    pub notes: Option<String>,
    #[resource(sensitive)]
    pub iban: Option<String>,
    #[resource(soft_delete)]
    pub deleted_at: Option<DateTime<Utc>>,
}

fn is_rush(change: &Change<Order>) -> bool {
    change.record().notes.as_ref().is_some_and(|notes| notes.contains("RUSH"))
}

#[derive(Debug, Clone, Insertable)]
#[diesel(table_name = orders)]
pub struct NewOrder {
    pub number: String,
    pub total: BigDecimal,
    pub notes: Option<String>,
    pub iban: Option<String>,
}

impl NewOrder {
    pub fn new(number: &str, total: i32) -> Self {
        Self { number: number.into(), total: total.into(), notes: None, iban: None }
    }
}
