use bigdecimal::BigDecimal;
use chrono::{DateTime, Utc};
use diesel::prelude::*;
use protobase::prelude::*;

use crate::schema::{orders, sql_types};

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
    change.record().notes.as_deref().is_some_and(|notes| notes.contains("RUSH"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, diesel::types::Enum, Field)]
#[diesel(sql_type = sql_types::OrderStatus, rename_all = "snake_case")]
pub enum Status {
    Open,
    Paid,
    Shipped,
    Cancelled,
}

#[derive(Insertable)]
#[diesel(table_name = orders)]
pub struct NewOrder<'a> {
    pub number: &'a str,
    pub total: BigDecimal,
    pub notes: Option<&'a str>,
}
