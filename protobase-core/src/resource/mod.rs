//! What `#[derive(Resource)]` says about a model.

mod actor;
mod change;
mod descriptor;
mod embed;
mod event_type;
mod key;
mod member;
mod record;
mod scan;
mod stand_in;

pub use actor::Actor;
pub use change::{Change, Operation, Source};
pub use descriptor::{Descriptor, FieldDescriptor};
pub use embed::Declaration;
pub use event_type::{EventType, Filter};
pub use key::{FieldFor, Itself, Key, KeyPart, check_not_key};
pub use member::{Fallback, Group, Member, Role, check_distinct_columns, check_soft_delete};
pub use record::{Embed, Images};
pub use scan::{Embedded, describe, scan};
pub use stand_in::{GroupOrStandIn, IsGroup, NotGroup, Select};

use crate::error::BoxError;
pub use crate::field::Kind;
use crate::field::Value;

/// A Diesel model whose changes are captured. Only the derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a resource",
    note = "add `#[derive(protobase::Resource)]` to the model"
)]
pub trait Resource: Sized + 'static {
    /// The model without its sensitive and skipped fields.
    type Record: Clone + std::fmt::Debug + Send + Sync + 'static;
    /// The type of the key field, or a tuple of them in the table's key order.
    type Key;

    #[doc(hidden)]
    const EVENTS: &'static [EventType<Self>];

    /// Every field of the struct, in its order.
    #[doc(hidden)]
    const MEMBERS: &'static [Member];

    #[doc(hidden)]
    fn read(images: &mut Images<'_>) -> Result<Self::Record, BoxError>;

    /// The value of the member at this position.
    #[doc(hidden)]
    fn value(record: &Self::Record, member: usize) -> Value<'_>;

    #[doc(hidden)]
    fn descriptor() -> &'static Descriptor;

    /// From the image value of each visible field, in the descriptor's order.
    #[doc(hidden)]
    fn decode(values: &[&str]) -> Result<Self::Record, DecodeError> {
        let mut images = Images::new(values);
        Self::read(&mut images).map_err(|reason| {
            let field = Self::descriptor().visible().nth(images.position());
            DecodeError {
                field: field.map(|field| field.name.clone()).unwrap_or_default(),
                reason: reason.to_string(),
            }
        })
    }

    /// The inverse of [`Resource::decode`].
    #[doc(hidden)]
    fn encode(record: &Self::Record) -> Vec<String> {
        record::values(Self::MEMBERS, |at| Self::value(record, at))
            .iter()
            .map(Value::to_image)
            .collect()
    }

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
