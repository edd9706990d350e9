pub mod sql_types {
    #[derive(diesel::query_builder::QueryId, diesel::sql_types::SqlType)]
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
