//! The guarantees, under random transactions, crashes and deploys.

mod crashes;
pub mod databases;
mod deploys;
mod model;
mod secrets;

/// `scripts/soak` asks for the long runs.
fn quick_or_long<T>(quick: T, long: T) -> T {
    if std::env::var_os("PROTOBASE_SOAK").is_some() { long } else { quick }
}
