//! From stored changes to events: typed, erased, and as JSON.

mod any;
mod decoder;
mod layout;
mod payload;
mod typed;

pub use any::AnyEvent;
pub use decoder::{Decoder, Registered, Stored};
pub use layout::Layout;
pub use payload::{Values, shown};
pub use typed::Event;

/// The event of a backfill, which no resource can declare.
pub const SNAPSHOT: &str = "snapshot";
