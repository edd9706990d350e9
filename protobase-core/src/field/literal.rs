//! Literals in filters and defaults, checked against a field's type at compile time.
//!
//! A macro cannot see through an alias or a newtype. So it parses each literal in every way it can,
//! and the choice among these readings is made here.

use super::{Class, Closest, Labels, Refusal, Value, same};

/// A literal as it was written.
#[derive(Debug, Clone, Copy)]
pub enum Literal {
    Bool(bool),
    /// `digits` has no exponent. `integer` is absent for a fraction, and saturates.
    Number {
        digits: &'static str,
        integer: Option<i128>,
        real: f32,
        double: f64,
    },
    Text(&'static str, Reading),
    /// In nanoseconds.
    Duration(i128),
}

/// What else a string can be. Times are in nanoseconds, and text is as PostgreSQL prints it.
#[derive(Debug, Clone, Copy)]
pub enum Reading {
    Nothing,
    Date(i128),
    Timestamp(i128),
    Time(i128),
    Duration(i128),
    Uuid(&'static str),
    Network(&'static str),
    /// Looks like a date or a time, and is not one for this reason.
    Impossible(&'static str),
}

/// A literal as a value of its field's type.
#[derive(Debug, Clone, Copy)]
pub enum Constant {
    Bool(bool),
    Integer(i64),
    Real(f32),
    Double(f64),
    Decimal(&'static str),
    Text(&'static str),
    Moment(i128),
    Time(i128),
    Duration(i128),
}

impl Constant {
    #[inline]
    pub(crate) fn value(self) -> Value<'static> {
        match self {
            Self::Bool(value) => Value::Bool(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Real(value) => Value::Real(value),
            Self::Double(value) => Value::Double(value),
            Self::Decimal(digits) => Value::Decimal(digits.into()),
            Self::Text(text) => Value::Text(text.into()),
            Self::Moment(nanos) => Value::Timestamp { nanos, zoned: true },
            Self::Time(nanos) => Value::Time(nanos),
            Self::Duration(nanos) => Value::Interval { months: 0, days: 0, nanos },
        }
    }
}

impl Literal {
    /// Takes the floats as bits, since an infinity has no literal.
    pub const fn number(
        digits: &'static str,
        integer: Option<i128>,
        real: u32,
        double: u64,
    ) -> Self {
        Self::Number { digits, integer, real: f32::from_bits(real), double: f64::from_bits(double) }
    }

    /// The literal as a value for `field`, or a compile error at `place`.
    #[track_caller]
    pub(crate) const fn fit(self, field: &str, class: Class, place: &str) -> Constant {
        use {Class as C, Literal::*};
        match (class, self) {
            (C::Bool | C::Json, Bool(value)) => Constant::Bool(value),
            (C::Integer { min, max, name }, Number { digits, integer: Some(value), .. }) => {
                if value < min as i128 || value > max as i128 {
                    Refusal::new(&[digits, " is out of range: `", field, "` is ", name, ", from "])
                        .number(min)
                        .and(&[" to "])
                        .number(max)
                        .raise(place);
                }
                Constant::Integer(value as i64)
            }
            (C::Json, Number { integer: Some(value), .. }) if value as i64 as i128 == value => {
                Constant::Integer(value as i64)
            }
            (C::Real, Number { real, .. }) if real.is_finite() => Constant::Real(real),
            (C::Double | C::Json, Number { double, .. }) if double.is_finite() => {
                Constant::Double(double)
            }
            (C::Real | C::Double | C::Json, Number { .. }) => {
                Refusal::new(&["this number is out of range for `", field, "`"]).raise(place)
            }
            (C::Decimal, Number { digits, .. }) => Constant::Decimal(digits),
            (C::Text | C::Foreign | C::Json, Text(text, _))
            | (C::Uuid, Text(_, Reading::Uuid(text)))
            | (C::Network, Text(_, Reading::Network(text))) => Constant::Text(text),
            (C::Date | C::Timestamp, Text(_, Reading::Date(nanos) | Reading::Timestamp(nanos))) => {
                Constant::Moment(nanos)
            }
            (C::Time, Text(_, Reading::Time(nanos))) => Constant::Time(nanos),
            (C::Date | C::Timestamp | C::Time, Text(text, Reading::Impossible(reason))) => {
                Refusal::new(&["'", text, "' is not ", class.describe(), ": ", reason]).raise(place)
            }
            (C::Interval, Duration(nanos) | Text(_, Reading::Duration(nanos))) => {
                Constant::Duration(nanos)
            }
            (C::Enum(labels), Text(text, _)) => named_variant(labels, text, place),
            (C::Enum(labels), Number { digits, integer: Some(value), .. })
                if labels.is_numbered() =>
            {
                numbered_variant(labels, digits, value, place)
            }
            _ => Refusal::new(&[
                "`",
                field,
                "` is ",
                class.describe(),
                ", so it takes ",
                example(class),
            ])
            .raise(place),
        }
    }
}

const fn example(class: Class) -> &'static str {
    match class {
        Class::Bool => "true or false, without quotes",
        Class::Integer { .. } => "a whole number such as 42, without quotes",
        Class::Real | Class::Double | Class::Decimal => "a number such as 9.99, without quotes",
        Class::Text | Class::Foreign => "a string in quotes",
        Class::Uuid => "a string such as '67e55044-10b1-426f-9247-bb680e5fe0c8'",
        Class::Network => "a string such as '10.0.0.1' or '10.0.0.0/8'",
        Class::Date => "a date such as '2030-01-31'",
        Class::Time => "a time such as '17:30:00'",
        Class::Timestamp => "a date or a time such as '2030-01-31T17:30:00Z'",
        Class::Interval => "a duration such as 90s, 15m, 12h or 7d",
        Class::Json => "a string, a number, true or false",
        Class::Enum(_) => "one of its values, in quotes",
        Class::Bytes | Class::Opaque(_) => "no literal",
    }
}

#[track_caller]
const fn named_variant(labels: &Labels, text: &str, place: &str) -> Constant {
    let mut rest = labels.variants;
    while let [label, others @ ..] = rest {
        if same(label.text, text) {
            return if labels.is_numbered() {
                Constant::Integer(label.number)
            } else {
                Constant::Text(label.text)
            };
        }
        rest = others;
    }
    let (mut closest, mut rest) = (Closest::to(text, "'"), labels.variants);
    while let [label, others @ ..] = rest {
        closest.offer(label.text);
        rest = others;
    }
    let refusal = closest.advise(Refusal::new(&["`", labels.name, "` has no value '", text, "'"]));
    if !labels.assumed {
        refusal.raise(place);
    }
    // By itself, `rename_all` says that labels are what is stored.
    let integer = if labels.is_numbered() { "integer, " } else { "" };
    refusal
        .and(&[if closest.is_found() { " " } else { ". " }, "If its labels are spelt otherwise, "])
        .and(&["say how on the enum, as in `#[field(", integer, "rename_all = \"snake_case\")]`"])
        .raise(place)
}

#[track_caller]
const fn numbered_variant(labels: &Labels, digits: &str, value: i128, place: &str) -> Constant {
    let mut rest = labels.variants;
    while let [label, others @ ..] = rest {
        if label.number as i128 == value {
            return Constant::Integer(label.number);
        }
        rest = others;
    }
    let mut refusal = Refusal::new(&["`", labels.name, "` has no value ", digits, "; there are "]);
    let mut rest = labels.variants;
    while let [label, others @ ..] = rest {
        let separator = if others.is_empty() { "" } else { ", " };
        refusal = refusal.number(label.number).and(&[" ('", label.text, "')", separator]);
        rest = others;
    }
    refusal.raise(place)
}
