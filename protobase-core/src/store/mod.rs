//! Where things are kept in PostgreSQL, and how our statements reach it.

pub mod calls;
pub mod catalog;
pub mod connect;
mod epoch;
mod lender;
mod limits;
mod names;
pub mod quote;
mod reporter;
mod rows;
pub mod schema;
mod session;
mod source;
mod template;
pub mod time;

pub use epoch::Epoch;
pub use lender::Lender;
pub use limits::{LARGE_BYTES, lift_time_limits};
pub use names::Schemas;
pub use reporter::report_statements;
pub use rows::WithRows;
pub use session::{LIMIT_IDLING, Store};
pub use source::{Pool, PooledConnection, Source};
pub use template::fill;
