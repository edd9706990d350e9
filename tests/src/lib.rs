//! Fixtures for the test suite, and the manual's pages as doctests.

pub mod orders;
pub mod waiting;
