//! A shop's orders.

mod order;
pub mod schema;

pub use order::{NewOrder, Order, OrderRecord, Status};
