//! Fixtures for the test suite, and the manual's pages as doctests.

pub mod accounts;
pub mod cli;
pub mod items;
pub mod logs;
pub mod orders;
pub mod receiver;
pub mod waiting;

#[cfg(doctest)]
#[doc = include_str!("../../docs/listeners.md")]
mod listeners_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/history.md")]
mod history_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/operations.md")]
mod operations_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
mod testing_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/events.md")]
mod events_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/filters.md")]
mod filters_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/field-types.md")]
mod field_types_page {}
#[doc = include_str!("../../docs/subscriptions.md")]
mod subscriptions_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/webhooks.md")]
mod webhooks_page {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/jobs.md")]
mod jobs_page {}
