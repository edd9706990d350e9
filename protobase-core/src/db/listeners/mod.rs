//! Listeners as users write them, and how `db` calls them.

mod arguments;
mod contexts;
mod firing;
mod listener;
pub mod operation;
mod patterns;
mod wildcard;

pub use arguments::{Arguments, Data};
pub use contexts::{After, Before, Created, Custom, Deleted, Updated};
pub(super) use firing::{Audience, Handler, Payload};
pub use listener::{IntoListeners, Listener, ListenerOutput};
pub use patterns::{
    ContextKind, ContextOf, On, Pattern, after, before, created, custom, deleted, updated, wildcard,
};
pub use wildcard::AnyContext;
