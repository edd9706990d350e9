//! Nullable columns and arrays.

use serde_json::value::RawValue;

use super::range;
use crate::error::BoxError;
use crate::field::{Codec, Field, Optional, Plain, Shape, Value};

#[diagnostic::do_not_recommend]
impl<T: Field> Field for Option<T> {
    const SHAPE: Shape = <Optional<Plain> as Codec<Self>>::SHAPE;

    fn from_text(text: &str) -> Result<Self, BoxError> {
        T::from_text(text).map(Some)
    }

    fn to_text(&self) -> String {
        self.value().to_string()
    }

    #[inline]
    fn decode(image: &str) -> Result<Self, BoxError> {
        Optional::<Plain>::decode(image)
    }

    #[inline]
    fn value(&self) -> Value<'_> {
        Optional::<Plain>::value(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Field> Field for Vec<T> {
    const SHAPE: Shape = Shape { class: T::SHAPE.class, array: true, nullable: false };

    fn from_text(text: &str) -> Result<Self, BoxError> {
        // Diesel reads a multirange as a `Vec` too.
        if let Some(ranges) = range::split_multirange(text) {
            return ranges.map(T::from_text).collect();
        }
        let elements: Vec<&RawValue> =
            serde_json::from_str(text).map_err(|_| "it is not an array")?;
        let decode = |element: &RawValue| {
            if element.get().starts_with('[') && !T::SHAPE.array {
                return Err("the array has more than one dimension".into());
            }
            T::decode(element.get())
        };
        elements.into_iter().map(decode).collect()
    }

    fn to_text(&self) -> String {
        self.value().to_string()
    }

    fn value(&self) -> Value<'_> {
        Value::Array(self.iter().map(T::value).collect())
    }
}
