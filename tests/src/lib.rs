//! Fixtures for the test suite, and the manual's pages as doctests.

pub mod orders;
pub mod waiting;

#[cfg(doctest)]
#[doc = include_str!("../../docs/listeners.md")]
mod listeners_page {}
