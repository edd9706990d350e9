//! The listeners' bus: names, who hears what in which order, and the background queue.
//! It knows nothing of connections; `db` fires the events.

mod grammar;
mod queue;
mod registry;
mod topic;

pub(crate) use grammar::BEFORE_ALWAYS_BLOCKS;
pub use grammar::{Action, Phase};
pub(crate) use queue::{Queue, QueueOptions};
pub use registry::ListenerHandle;
pub(crate) use registry::{Registration, Registry};
pub use topic::{Name, Selector, Topic};
