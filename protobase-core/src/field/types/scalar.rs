//! Booleans, numbers, text, bytes and UUIDs.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::BoxError;
use crate::field::{Class, Value};

macro_rules! integers {
    ($($type:ty: $name:literal),*) => {$(
        field!(
            $type,
            Class::Integer { min: <$type>::MIN as i64, max: <$type>::MAX as i64, name: $name },
            |text| Ok(text.parse()?),
            |number| Value::Integer((*number).into())
        );
    )*};
}

integers!(i16: "an i16", i32: "an i32", i64: "an i64",  u32: "a u32");

field!(bool, Class::Bool, |text| Ok(text.parse()?), |flag| Value::Bool(*flag));
field!(f32, Class::Real, |text| Ok(text.parse()?), |number| Value::Real(*number));
field!(f64, Class::Double, |text| Ok(text.parse()?), |number| Value::Double(*number));
field!(String, Class::Text, |text| Ok(text.into()), |text| Value::Text(text.into()));
field!(Box<str>, Class::Text, |text| Ok(text.into()), |text| Value::Text(Cow::Borrowed(text)));
field!(Arc<str>, Class::Text, |text| Ok(text.into()), |text| Value::Text(Cow::Borrowed(text)));
field!(Cow<'static, str>, Class::Text, |text| Ok(text.to_owned().into()), |text| Value::Text(
    Cow::Borrowed(text)
));
field!(Vec<u8>, Class::Bytes, |text| bytea(text), |bytes| Value::Bytes(bytes.into()));

#[cfg(feature = "numeric")]
field!(
    bigdecimal::BigDecimal,
    Class::Decimal,
    |text| text.parse().map_err(|_| "it is not a finite number, which `BigDecimal` needs".into()),
    |number| Value::Decimal(number.to_plain_string().into())
);

#[cfg(feature = "uuid")]
field!(
    uuid::Uuid,
    Class::Uuid,
    |text| text.parse().map_err(|_| "it is not a UUID".into()),
    |uuid| Value::Text(uuid.to_string().into())
);

fn bytea(text: &str) -> Result<Vec<u8>, BoxError> {
    Ok(hex::decode(text.strip_prefix("\\x").ok_or("it is not a bytea")?)?)
}
