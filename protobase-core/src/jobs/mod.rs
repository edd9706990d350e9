//! Work to do later: users' jobs, schedules, and deliveries that have to wait. Retries, backoff and
//! dead letters exist only here.

mod bookmark;
mod claimer;
mod context;
mod job;
mod lane;
mod options;
mod retry;
mod schedule;
mod scheduler;

pub use claimer::{Claim, Claimed, Claimer, Finished, reap};
pub use context::{Context, Services};
pub use job::{Job, NewJob};
pub use lane::{Handler, JobLane};
pub use options::JobOptions;
pub use retry::Retry;
pub use schedule::Schedule;
pub use scheduler::Scheduled;
