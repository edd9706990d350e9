//! A field's value without its Rust type: what filters compare and images are written from.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

use super::{calendar, interval};

/// A field's value. It displays as PostgreSQL prints it inside JSON.
#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f32),
    Double(f64),
    /// Digits with an optional sign and point, and no exponent.
    Decimal(Cow<'a, str>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Its midnight in UTC, in nanoseconds since 1970.
    Date(i128),
    /// Nanoseconds since midnight.
    Time(i128),
    /// Nanoseconds since 1970.
    Timestamp {
        nanos: i128,
        zoned: bool,
    },
    Interval {
        months: i32,
        days: i32,
        nanos: i128,
    },
    Json(Cow<'a, serde_json::Value>),
    Array(Vec<Value<'a>>),
    /// The visible columns of an embedded struct, flattened.
    Columns(Vec<Value<'a>>),
}

impl Value<'_> {
    pub(crate) fn into_owned(self) -> Value<'static> {
        let all = |values: Vec<Self>| values.into_iter().map(Self::into_owned).collect();
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Real(value) => Value::Real(value),
            Self::Double(value) => Value::Double(value),
            Self::Decimal(digits) => Value::Decimal(digits.into_owned().into()),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::Date(nanos) => Value::Date(nanos),
            Self::Time(nanos) => Value::Time(nanos),
            Self::Timestamp { nanos, zoned } => Value::Timestamp { nanos, zoned },
            Self::Interval { months, days, nanos } => Value::Interval { months, days, nanos },
            Self::Json(json) => Value::Json(Cow::Owned(json.into_owned())),
            Self::Array(values) => Value::Array(all(values)),
            Self::Columns(values) => Value::Columns(all(values)),
        }
    }

    /// As an image value.
    pub(crate) fn to_image(&self) -> String {
        let bare = match self {
            Self::Real(value) => value.is_finite(),
            Self::Double(value) => value.is_finite(),
            Self::Null | Self::Bool(_) | Self::Integer(_) | Self::Decimal(_) => true,
            Self::Array(_) | Self::Columns(_) => true,
            _ => false,
        };
        let text = self.to_string();
        if bare { text } else { serde_json::Value::String(text).to_string() }
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => write_float(f, *value, f32::DIGITS),
            Self::Double(value) => write_float(f, *value, f64::DIGITS),
            Self::Decimal(text) | Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Self::Date(nanos) => calendar::write_moment(f, *nanos, calendar::Parts::Date),
            Self::Time(nanos) => calendar::write_time(f, *nanos),
            Self::Timestamp { nanos, zoned } => {
                calendar::write_moment(f, *nanos, calendar::Parts::Timestamp { zoned: *zoned })
            }
            Self::Interval { months, days, nanos } => interval::write(f, *months, *days, *nanos),
            Self::Json(json) => json.fmt(f),
            Self::Array(values) | Self::Columns(values) => {
                write!(f, "[{}]", values.iter().map(Self::to_image).collect::<Vec<_>>().join(","))
            }
        }
    }
}

/// PostgreSQL turns to an exponent where `printf("%g")` would, at `digits` of precision.
fn write_float<F>(f: &mut Formatter<'_>, value: F, digits: u32) -> fmt::Result
where
    F: Display + fmt::LowerExp,
{
    let scientific = format!("{value:e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return f.write_str(&scientific.replace("inf", "Infinity"));
    };
    let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
    if (-4..digits as i32).contains(&exponent) {
        write!(f, "{value}")
    } else {
        write!(f, "{mantissa}e{exponent:+03}")
    }
}
