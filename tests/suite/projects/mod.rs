//! `migrate` and `resources` on real temporary projects.

mod branches;
mod layouts;
mod migrate;
mod project;
mod upgrade;
mod waiting;
