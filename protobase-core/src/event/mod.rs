//! From stored changes to events: typed, erased, and as JSON.

mod any;
mod decoder;
mod layout;
mod payload;
mod typed;

pub use any::AnyEvent;
pub use decoder::{Decoder, Registered, Stored, record_hash};
pub use layout::Layout;
pub use payload::{Values, shown};
pub use typed::Event;

/// The event of a backfill, which no resource can declare.
pub const SNAPSHOT: &str = "snapshot";

/// The event that stands in for a record's changes when they are erased before their delivery.
pub const ERASED: &str = "erased";
