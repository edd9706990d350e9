//! The change log: every change, numbered, in segments.

mod entry;
mod image;
pub mod omitted;
mod segment;
mod tenant;

pub use entry::Entry;
pub use image::Image;
pub use segment::Segment;
pub use tenant::{Side, TenantMove};
