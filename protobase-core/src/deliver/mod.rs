//! From the log to subscriptions: at least once, and in order for each record.
//!
//! First tries go straight from the log. A delivery that fails, is slow, or has to wait behind one
//! that did becomes a job, so that the cursor moves on.

mod breaker;
mod concurrent;
mod deferred;
mod delivery;
mod erased;
mod feed;
mod lane;
pub mod pattern;
mod progress;
mod selection;
mod serial;
mod subscriber;
mod subscription;
mod transaction;
#[cfg(feature = "webhooks")]
mod webhook;
mod window;

pub use delivery::Payload;
pub use feed::Feed;
pub use lane::Lane;
pub use subscriber::{Subscriber, job_kind};
pub use subscription::{Spec, Subscription};
#[cfg(feature = "webhooks")]
pub use webhook::Webhook;
