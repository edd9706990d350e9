//! The change log: every change, numbered, in segments.

mod entry;

pub use entry::Entry;
