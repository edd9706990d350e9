//! Fixtures for the test suite, and the manual's pages as doctests.

pub mod accounts;
pub mod cli;
pub mod environment;
pub mod items;
pub mod logs;
pub mod orders;
pub mod receiver;
pub mod waiting;

macro_rules! pages {
    ($($module:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $module {}
    )*};
}

pages! {
    readme: "README.md",
    recipes_page: "docs/recipes.md",
    events_page: "docs/events.md",
    field_types_page: "docs/field-types.md",
    filters_page: "docs/filters.md",
    history_page: "docs/history.md",
    jobs_page: "docs/jobs.md",
    listeners_page: "docs/listeners.md",
    migrations_page: "docs/migrations.md",
    operations_page: "docs/operations.md",
    subscriptions_page: "docs/subscriptions.md",
    testing_page: "docs/testing.md",
    webhooks_page: "docs/webhooks.md",
}
