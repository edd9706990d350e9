//! The change log: every change, numbered, in segments.

mod entry;
mod image;
mod segment;

pub use entry::Entry;
pub use image::Image;
pub use segment::Segment;
