//! Which operators and operands suit which types. All of this runs at compile time.

use super::lookup::{Location, Path, Purpose};
use crate::field::{Class, Constant, Literal, Refusal, Shape, same};
use crate::resource::Member;

/// What a test asks of its field. `!=` is `NOT =`, and `in` is `=` with several operands.
#[derive(Clone, Copy)]
pub enum Operator {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `field:value`
    Has,
    /// `field:*`
    Present,
    IsNull,
    /// A lone field.
    IsTrue,
    Regex,
}

/// An operand as it was written, with an excerpt of the filter that points at it.
#[derive(Clone, Copy)]
pub enum Term {
    Literal(Literal, &'static str),
    /// The text between the stars.
    Wildcard(&'static [&'static str], &'static str),
    /// Plus these nanoseconds.
    Now(i128, &'static str),
    Field(Path),
}

/// An operand that suits its field.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Constant(Constant),
    Wildcard(&'static [&'static str]),
    Now(i128),
    Field(Location),
}

impl Operator {
    #[track_caller]
    pub(super) const fn check(self, field: Path, shape: Shape) {
        use {Class as C, Operator::*};
        let name = field.text;
        let is = ["`", name, "` is ", shape.describe()];
        let advice: &[&str] = match (self, shape.class) {
            (Present, _) => return,
            (IsNull, _) if shape.nullable => return,
            (IsNull, _) if !shape.array || field.segments.len() == 1 => {
                &[" and not an `Option`, so it is never null"]
            }
            (Has, _) if shape.array => return,
            (_, _) if shape.array => {
                &[": ask for an element with `", name, ":value`, or for any with `", name, ":*`"]
            }
            (Has | IsTrue | Regex, C::Json) | (IsTrue, C::Bool) | (Regex, C::Text | C::Foreign) => {
                return;
            }
            (IsTrue, _) => &[
                ", and only a boolean can stand alone; compare it, or ask whether it is set with `",
                name,
                ":*`",
            ],
            (Has, C::Text | C::Foreign) => &[
                ", and `:` is for arrays and JSON; for a substring, write `",
                name,
                " = '*text*'`",
            ],
            (Has, _) => &[", and `:` is for arrays and JSON; use `=`"],
            (Regex, _) => &[", and `regex` is for text"],
            (Equal, _) => return,
            (_, C::Enum(labels)) if labels.is_numbered() => return,
            (_, C::Enum(_)) => &[", which has no order; list the values with `in(", name, ", …)`"],
            (_, C::Bool | C::Network | C::Foreign | C::Opaque(_)) => {
                &[" of a type that has no order; use `=` or `!=`"]
            }
            _ => return,
        };
        Refusal::new(&is).and(advice).raise(field.place)
    }
}

impl Term {
    #[track_caller]
    pub(super) const fn check(
        self,
        members: &'static [Member],
        field: Path,
        class: Class,
    ) -> Operand {
        let is = ["`", field.text, "` is ", class.describe()];
        match self {
            Self::Literal(literal, place) => {
                Operand::Constant(literal.fit(field.text, class, place))
            }
            Self::Wildcard(parts, _)
                if matches!(class, Class::Text | Class::Foreign | Class::Json) =>
            {
                Operand::Wildcard(parts)
            }
            Self::Wildcard(_, place) => {
                Refusal::new(&is).and(&[", and `*` is a wildcard only for text"]).raise(place)
            }
            Self::Now(offset, _) if matches!(class, Class::Date | Class::Timestamp) => {
                Operand::Now(offset)
            }
            Self::Now(_, place) => {
                Refusal::new(&is).and(&[", and `now()` is for dates and timestamps"]).raise(place)
            }
            Self::Field(path) => {
                let other = path.locate(members, Purpose::Operand);
                if other.shape.array || !comparable(class, other.shape.class) {
                    Refusal::new(&is)
                        .and(&[" and `", path.text, "` is ", other.shape.describe()])
                        .and(&[": fields of these two types cannot be compared"])
                        .raise(path.place);
                }
                Operand::Field(other)
            }
        }
    }
}

const fn comparable(a: Class, b: Class) -> bool {
    use Class::*;
    match (a, b) {
        (Enum(a), Enum(b)) => same(a.name, b.name),
        (Opaque(a), Opaque(b)) => same(a, b),
        (
            Integer { .. } | Real | Double | Decimal | Json,
            Integer { .. } | Real | Double | Decimal | Json,
        )
        | (Text | Foreign | Json, Text | Foreign | Json)
        | (Bool | Json, Bool | Json)
        | (Date | Timestamp, Date | Timestamp)
        | (Uuid, Uuid)
        | (Network, Network)
        | (Bytes, Bytes)
        | (Time, Time)
        | (Interval, Interval) => true,
        _ => false,
    }
}
