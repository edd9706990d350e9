//! The shop's order without history, which is measured apart.

use diesel::prelude::*;
use protobase::prelude::*;
use shop::Status;
use shop::schema::orders;

#[derive(Queryable, Selectable, Resource)]
#[diesel(table_name = orders)]
#[events(crud, becomes("large", "total > 1000"), updated("statusChanged", changed(status)))]
#[allow(dead_code)]
pub struct Order {
    pub id: i32,
    pub number: String,
    pub status: Status,
    pub total: bigdecimal::BigDecimal,
    pub notes: Option<String>,
    #[resource(sensitive)]
    pub iban: Option<String>,
    #[resource(soft_delete)]
    pub deleted_at: Option<chrono::DateTime<chrono::Utc>>,
}
