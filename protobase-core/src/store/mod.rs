//! Where things are kept in PostgreSQL, and how our statements reach it.

pub mod catalog;
pub mod connect;
mod names;
pub mod quote;
mod rows;
pub mod schema;
mod session;
pub mod time;

pub use names::Schemas;
pub use rows::WithRows;
pub use session::{Pool, PooledConnection, Store};
