//! Reading what `#[resource(history)]` keeps: one entry per change, newest first.
//!
//! Start from [`Protobase::history`](crate::Protobase::history) for typed records, or from
//! [`Operator::history`](crate::operate::Operator::history) when the models are not at hand.

mod as_of;
mod key;
mod page;
mod raw;
mod reader;
pub(crate) mod retention;
mod row;
mod selection;

pub use as_of::AsOf;
pub(crate) use key::RecordKey;
pub use page::{Cursor, HistoryEntry, Page};
pub use raw::{Fields, RawChange};
pub use reader::History;
pub(crate) use reader::no_history;
pub(crate) use selection::walk_indexes;
