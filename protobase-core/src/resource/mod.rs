//! What `#[derive(Resource)]` says about a model.

mod actor;
mod change;
mod descriptor;
mod event_type;

pub use actor::Actor;
pub use change::{Change, Operation, Source};
pub use descriptor::{Descriptor, FieldDescriptor, Kind};
pub use event_type::{EventType, Filter};

/// A Diesel model whose changes are captured. Derive it.
pub trait Resource: Sized + 'static {
    /// The model without its sensitive and skipped fields.
    type Record: Clone + std::fmt::Debug + Send + Sync + 'static;
    /// The type of the key field, or a tuple of them in the table's key order.
    type Key;

    #[doc(hidden)]
    const EVENTS: &'static [EventType<Self>];

    #[doc(hidden)]
    fn descriptor() -> &'static Descriptor;

    /// From the image value of each visible field, in the descriptor's order.
    #[doc(hidden)]
    fn decode(values: &[&str]) -> Result<Self::Record, DecodeError>;

    /// The inverse of [`Resource::decode`].
    #[doc(hidden)]
    fn encode(record: &Self::Record) -> Vec<String>;

    /// The image value of each part of the key.
    #[doc(hidden)]
    fn encode_key(key: &Self::Key) -> Vec<String>;
}

/// A captured value that its field's Rust type cannot hold.
#[derive(Debug, Clone, thiserror::Error)]
#[error("field `{field}` cannot be read: {reason}")]
pub struct DecodeError {
    pub field: String,
    pub reason: String,
}
