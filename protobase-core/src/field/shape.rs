//! What is known of a field's type at compile time.

use serde::{Deserialize, Serialize};

use super::Labels;

/// How a value is shown in an event's JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Bool,
    /// Up to 32 bits.
    Integer,
    BigInteger,
    Float,
    Decimal,
    Text,
    Bytes,
    Date,
    Time,
    Timestamp,
    Interval,
    Json,
    /// Shown as it was captured.
    #[default]
    #[serde(other)]
    Other,
}

impl Kind {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 13] = {
        use Kind::*;
        [
            Bool, Integer, BigInteger, Float, Decimal, Text, Bytes, Date, Time, Timestamp,
            Interval, Json, Other,
        ]
    };
}

/// A field's type.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    /// Of the elements, for an array.
    pub class: Class,
    pub array: bool,
    pub nullable: bool,
}

impl Shape {
    pub const fn of(class: Class) -> Self {
        Self { class, array: false, nullable: false }
    }

    pub(crate) const fn describe(self) -> &'static str {
        if self.array { "an array" } else { self.class.describe() }
    }
}

/// Types that take the same literals and operators.
#[derive(Debug, Clone, Copy)]
pub enum Class {
    Bool,
    Integer {
        min: i64,
        max: i64,
        name: &'static str,
    },
    Real,
    Double,
    Decimal,
    Text,
    Uuid,
    Network,
    Bytes,
    Date,
    Time,
    Timestamp,
    Interval,
    Json,
    Enum(&'static Labels),
    /// A user's type, which filters see as text.
    Foreign,
    /// Has no literals.
    Opaque(&'static str),
}

impl Class {
    pub(crate) const fn kind(self) -> Kind {
        match self {
            Self::Bool => Kind::Bool,
            Self::Integer { max, .. } if max > u32::MAX as i64 => Kind::BigInteger,
            Self::Integer { .. } => Kind::Integer,
            Self::Real | Self::Double => Kind::Float,
            Self::Decimal => Kind::Decimal,
            Self::Text | Self::Uuid | Self::Network => Kind::Text,
            Self::Bytes => Kind::Bytes,
            Self::Date => Kind::Date,
            Self::Time => Kind::Time,
            Self::Timestamp => Kind::Timestamp,
            Self::Interval => Kind::Interval,
            Self::Json => Kind::Json,
            Self::Enum(labels) => labels.kind,
            Self::Foreign | Self::Opaque(_) => Kind::Other,
        }
    }

    /// Completes "the field is …".
    pub(crate) const fn describe(self) -> &'static str {
        match self {
            Self::Bool => "a boolean",
            Self::Integer { .. } => "an integer",
            Self::Real | Self::Double | Self::Decimal => "a number",
            Self::Text | Self::Foreign => "text",
            Self::Uuid => "a UUID",
            Self::Network => "a network address",
            Self::Bytes => "bytes",
            Self::Date => "a date",
            Self::Time => "a time of day",
            Self::Timestamp => "a timestamp",
            Self::Interval => "an interval",
            Self::Json => "JSON",
            Self::Enum(_) => "an enum",
            Self::Opaque(description) => description,
        }
    }
}
