//! Where things are kept in PostgreSQL, and how our statements reach it.

pub mod catalog;
pub mod connect;
mod epoch;
mod names;
pub mod quote;
mod rows;
pub mod schema;
mod session;
mod template;
pub mod time;

pub use epoch::Epoch;
pub use names::Schemas;
pub use rows::WithRows;
pub use session::{LIMIT_IDLING, Pool, PooledConnection, Store};
pub use template::fill;
