//! Running it in production: what `cargo protobase` does, as a library. No models are needed.
//!
//! ```no_run
//! let operator = protobase::operate::Operator::connect("postgres://localhost/shop")?;
//! for problem in operator.status()?.problems(std::time::Duration::from_secs(300)) {
//!     eprintln!("{problem}");
//! }
//! operator.jobs().subscription("erp").retry()?;
//! # Ok::<(), protobase::Error>(())
//! ```

mod backfill;
mod erase;
mod event;
mod jobs;
mod operator;
mod status;
mod subscriptions;
mod tail;

pub use backfill::{Backfill, Progress, Step};
pub use erase::{Erased, Erasure};
pub use jobs::{JobDetail, JobState, JobSummary, Jobs};
pub use operator::Operator;
pub use status::{
    BackfillStatus, JobCounts, KindStatus, LogStatus, OutboxStatus, Problem, Severity, Status,
    SubscriptionStatus, WorkerStatus,
};
pub use subscriptions::Position;
pub use tail::Tail;
