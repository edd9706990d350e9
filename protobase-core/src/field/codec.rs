//! Fields that are read some other way than by their own type's `Field`.

use std::marker::PhantomData;

use super::image::NULL;
use super::{Field, Refusal, Shape, Value};
use crate::error::BoxError;

/// A way to read and write a `T`. The derive makes one for each `with` and `deserialize_as`.
pub trait Codec<T> {
    const SHAPE: Shape;
    fn decode(image: &str) -> Result<T, BoxError>;
    fn value(field: &T) -> Value<'_>;
}

/// The type's own `Field`.
pub struct Plain;

impl<T: Field> Codec<T> for Plain {
    const SHAPE: Shape = T::SHAPE;

    #[inline]
    fn decode(image: &str) -> Result<T, BoxError> {
        T::decode(image)
    }

    #[inline]
    fn value(field: &T) -> Value<'_> {
        field.value()
    }
}

/// `C` for a nullable column.
pub struct Optional<C>(PhantomData<C>);

impl<T, C: Codec<T>> Codec<Option<T>> for Optional<C> {
    const SHAPE: Shape = Shape { nullable: true, ..C::SHAPE };

    #[inline]
    fn decode(image: &str) -> Result<Option<T>, BoxError> {
        if image == NULL { Ok(None) } else { C::decode(image).map(Some) }
    }

    #[inline]
    fn value(field: &Option<T>) -> Value<'_> {
        field.as_ref().map_or(Value::Null, C::value)
    }
}

/// Reads a `T` as `deserialize_as = Stored` does.
pub fn decode_converted<Stored, T>(stored: Result<Stored, BoxError>) -> Result<T, BoxError>
where
    Stored: TryInto<T, Error: Into<BoxError>>,
{
    stored?.try_into().map_err(Into::into)
}

/// The way back from a `deserialize_as` field to its column's value.
///
/// Diesel demands no such way. Inherent items win over a trait's where their bounds hold, so a
/// conversion is used if there is one, and [`ThroughOwnField`] if not.
pub struct Converted<Stored, T>(PhantomData<(Stored, T)>);

impl<Stored: Field, T: Clone + TryInto<Stored>> Converted<Stored, T> {
    pub const SHAPE: Shape = Stored::SHAPE;

    pub fn value(field: &T) -> Value<'_> {
        field.clone().try_into().map_or(Value::Null, |stored| stored.value().into_owned())
    }
}

/// See [`Converted`].
pub trait ThroughOwnField<T> {
    const SHAPE: Shape;
    fn value(field: &T) -> Value<'_>;
}

impl<Stored: Field, T: Field> ThroughOwnField<T> for Converted<Stored, T> {
    const SHAPE: Shape = {
        let (stored, own) = (Stored::SHAPE, T::SHAPE);
        if stored.class.kind() as u8 != own.class.kind() as u8 || stored.array != own.array {
            Refusal::new(&["a `deserialize_as` field is ", own.describe(), " and its column is "])
                .and(&[stored.describe(), ": implement `From` or `TryFrom` for the way back"])
                .raise("");
        }
        stored
    };

    fn value(field: &T) -> Value<'_> {
        field.value()
    }
}
