//! `Field` for the types that Diesel reads from PostgreSQL.

/// Implements `Field` from a class, a way to parse text and a way to give the value.
macro_rules! field {
    ($type:ty, $class:expr, |$text:ident| $parse:expr, |$field:ident| $value:expr) => {
        #[diagnostic::do_not_recommend]
        impl $crate::field::Field for $type {
            const SHAPE: $crate::field::Shape = $crate::field::Shape::of($class);

            #[inline]
            fn from_text($text: &str) -> Result<Self, $crate::BoxError> {
                $parse
            }

            fn to_text(&self) -> String {
                $crate::field::Field::value(self).to_string()
            }

            #[inline]
            fn value(&self) -> $crate::field::Value<'_> {
                let $field = self;
                $value
            }
        }
    };
}

#[cfg(feature = "chrono")]
mod chrono;
mod container;
mod jiff;
pub mod json;
mod network;
mod postgres;
mod range;
mod scalar;
#[cfg(feature = "time")]
mod time;
