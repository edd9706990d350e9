//! The types that a captured field can have, and how their values are read and written.

mod calendar;
mod codec;
mod image;
mod interval;
mod labels;
mod literal;
mod refusal;
mod shape;
mod types;
mod value;

pub use codec::{
    ByConversion, ByOwnField, Codec, NoWay, Optional, Plain, WayBack, decode_converted,
};
pub use image::text_of;
pub(crate) use interval::length as interval_length;
pub use labels::{Label, Labels};
pub use literal::{Constant, Literal, Reading};
pub(crate) use refusal::{Closest, Refusal, same};
pub use shape::{Class, Kind, Shape};
pub use types::json;
pub use value::Value;

use crate::error::BoxError;

/// A type that a captured field can have.
///
/// Derive it for an enum, a newtype or a JSON document. Implement it for anything else that
/// PostgreSQL can print: filters then see the value as text.
///
/// ```
/// use protobase::{BoxError, Field};
///
/// #[derive(Debug, Clone)]
/// struct Path(Vec<String>);
///
/// impl Field for Path {
///     fn from_text(text: &str) -> Result<Self, BoxError> {
///         Ok(Self(text.split('.').map(String::from).collect()))
///     }
///
///     fn to_text(&self) -> String {
///         self.0.join(".")
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a captured field",
    label = "does not implement `protobase::Field`",
    note = "for your own enum or newtype, add `#[derive(protobase::Field)]`",
    note = "if it is inside your newtype, put `#[field(text)]` on that, to read it by `FromStr` and `Display`",
    note = "for chrono, time, jiff, uuid, numeric, ipnet or ipnetwork, turn on protobase's feature of that name",
    note = "for any other type, put `#[resource(with = module)]` on the field, or leave its value out of events with `#[resource(sensitive)]` or `#[resource(skip)]`"
)]
pub trait Field: Clone + std::fmt::Debug + Send + Sync + 'static {
    /// Reads the value as PostgreSQL prints it. A composite type arrives like `(EUR,1.50)`.
    ///
    /// # Errors
    /// When `Self` cannot hold the value. The delivery then fails, naming the field.
    fn from_text(text: &str) -> Result<Self, BoxError>;

    /// The inverse of [`from_text`](Self::from_text).
    fn to_text(&self) -> String;

    #[doc(hidden)]
    const SHAPE: Shape = Shape::of(Class::Foreign);

    /// From an image value.
    #[doc(hidden)]
    #[inline]
    fn decode(image: &str) -> Result<Self, BoxError> {
        Self::from_text(&text_of(image)?)
    }

    #[doc(hidden)]
    fn value(&self) -> Value<'_> {
        Value::Text(self.to_text().into())
    }
}
