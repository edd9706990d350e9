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

/// A way from a `deserialize_as` field back to its column's value, which Diesel does not demand.
pub struct WayBack<T> {
    pub shape: Shape,
    pub value: fn(&T) -> Value<'_>,
}

/// Has a `WAY` if the field converts to `Stored`.
pub struct ByConversion<Stored, T>(PhantomData<(Stored, T)>);

/// Has a `WAY` if the field is a `Field` itself.
pub struct ByOwnField<T>(PhantomData<T>);

impl<Stored: Field, T: Clone + TryInto<Stored>> ByConversion<Stored, T> {
    pub const WAY: Option<WayBack<T>> = Some(WayBack {
        shape: Stored::SHAPE,
        value: |field| {
            field.clone().try_into().map_or(Value::Null, |stored| stored.value().into_owned())
        },
    });
}

impl<T: Field> ByOwnField<T> {
    pub const WAY: Option<WayBack<T>> = Some(WayBack { shape: T::SHAPE, value: T::value });
}

/// Answers where the bounds above do not hold, since an inherent constant wins over a trait's.
pub trait NoWay<T> {
    const WAY: Option<WayBack<T>> = None;
}

impl<Stored, T> NoWay<T> for ByConversion<Stored, T> {}
impl<T> NoWay<T> for ByOwnField<T> {}

impl<T> WayBack<T> {
    /// The first way that gives a value like the column's, or a compile error that asks for `needed`.
    #[track_caller]
    pub const fn choose(stored: Shape, ways: [Option<Self>; 2], needed: &str) -> Self {
        match ways {
            [Some(way), _] => way,
            [_, Some(Self { shape, value })]
                if shape.class.kind() as u8 == stored.class.kind() as u8
                    && shape.array == stored.array =>
            {
                Self { shape: stored, value }
            }
            _ => {
                Refusal::new(&["filters and keys need the way back from a `deserialize_as` field "])
                    .and(&["to its column; add `", needed, "`, or a `TryFrom`. "])
                    .and(&[
                        "For another crate's type, put `#[resource(with = module)]` on the field, ",
                    ])
                    .and(&["or `#[resource(sensitive)]` if it is a secret"])
                    .raise("")
            }
        }
    }
}
