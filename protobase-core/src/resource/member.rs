//! A model's fields as constants, from which filters are checked and the descriptor is made.

use crate::field::{Class, Literal, Reading, Refusal, Shape, same};

/// A field of a model.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    pub name: &'static str,
    pub role: Role,
}

/// What is captured of a [`Member`].
#[derive(Debug, Clone, Copy)]
pub enum Role {
    Visible(Stored, Shape),
    Sensitive(Stored),
    Embedded(Group),
    Skipped,
    Computed,
}

/// Where a field is stored.
#[derive(Debug, Clone, Copy)]
pub struct Stored {
    pub column: &'static str,
    pub was: &'static [&'static str],
    /// An image value, or empty.
    pub default: &'static str,
}

/// The fields of an embedded struct.
#[derive(Debug, Clone, Copy)]
pub struct Group {
    pub members: &'static [Member],
    pub optional: bool,
}

impl Member {
    pub const fn visible(name: &'static str, column: &'static str, shape: Shape) -> Self {
        Self { name, role: Role::Visible(Stored { column, was: &[], default: "" }, shape) }
    }

    pub const fn sensitive(name: &'static str, column: &'static str) -> Self {
        Self { name, role: Role::Sensitive(Stored { column, was: &[], default: "" }) }
    }

    pub const fn was(mut self, columns: &'static [&'static str]) -> Self {
        if let Role::Visible(stored, _) | Role::Sensitive(stored) = &mut self.role {
            stored.was = columns;
        }
        self
    }

    /// Takes the image value of the literal as written, and that of its [`Reading`].
    pub const fn default(mut self, written: &'static str, read: &'static str) -> Self {
        if let Role::Visible(stored, shape) = &mut self.role {
            stored.default = match shape.class {
                _ if shape.array => written,
                Class::Bytes => r#""\\x""#,
                Class::Text | Class::Foreign | Class::Enum(_) | Class::Json | Class::Opaque(_) => {
                    written
                }
                _ => read,
            };
        }
        self
    }

    /// How many image values it is read from.
    pub(crate) const fn width(&self) -> usize {
        match self.role {
            Role::Visible(..) => 1,
            Role::Embedded(group) => width(group.members),
            _ => 0,
        }
    }
}

pub(crate) const fn width(mut members: &[Member]) -> usize {
    let mut width = 0;
    while let [member, rest @ ..] = members {
        width += member.width();
        members = rest;
    }
    width
}

/// A `default = …`, as the macro read it.
pub enum Fallback {
    EmptyArray,
    Literal { literal: Literal, is_json: bool },
}

impl Fallback {
    /// Refuses a default that is not of the field's type.
    #[track_caller]
    pub const fn check(self, field: &str, shape: Shape) {
        let problem = match self {
            Self::EmptyArray if shape.array => return,
            Self::EmptyArray => "is not an array",
            Self::Literal { .. } if shape.array => "is an array, so its default is `[]`",
            Self::Literal { literal, is_json } => match (shape.class, literal) {
                (Class::Bytes, Literal::Text(text, _)) if text.is_empty() => return,
                (Class::Bytes, _) => r#"is bytes, so its default is "", for none"#,
                (Class::Opaque(_), Literal::Text(..)) => return,
                (Class::Opaque(_), _) => "takes its default as a string, as PostgreSQL prints it",
                (Class::Json, _) if is_json => return,
                (Class::Json, _) => {
                    r#"is JSON, so its default is a document in a string, such as "{}""#
                }
                (Class::Date, Literal::Text(_, Reading::Timestamp(_))) => {
                    r#"is a date, so its default is like "2030-01-31""#
                }
                (Class::Timestamp, Literal::Text(_, Reading::Date(_))) => {
                    r#"is a timestamp, so its default is like "2030-01-31T17:30:00Z""#
                }
                (Class::Enum(labels), Literal::Text(..)) if labels.is_numbered() => {
                    "is stored as an integer, so its default is the variant's number"
                }
                (Class::Integer { .. } | Class::Enum(_), Literal::Number { digits, .. })
                    if has_point(digits.as_bytes()) =>
                {
                    "is an integer, so its default has no decimal point"
                }
                (class, _) => {
                    literal.fit(field, class, "");
                    return;
                }
            },
        };
        Refusal::new(&["`", field, "` ", problem]).raise("")
    }
}

const fn has_point(mut digits: &[u8]) -> bool {
    while let [b'-' | b'0'..=b'9', rest @ ..] = digits {
        digits = rest;
    }
    !digits.is_empty()
}

/// Refuses a soft delete field that can be neither set nor cleared.
#[track_caller]
pub const fn check_soft_delete(field: &str, shape: Shape) {
    if !shape.nullable && (shape.array || !matches!(shape.class, Class::Bool)) {
        Refusal::new(&["`", field, "` cannot be the soft delete field: that is a `bool`, or an `Option` that is `Some` once deleted"]).raise("");
    }
}

/// Refuses a column that two of these fields have, perhaps only one of them as sensitive.
#[track_caller]
pub const fn check_distinct_columns(all: &[Member], mut members: &[Member]) {
    while let [member, rest @ ..] = members {
        match member.role {
            Role::Visible(stored, _) | Role::Sensitive(stored) if uses(all, stored.column) > 1 => {
                Refusal::new(&[
                    "the column `",
                    stored.column,
                    "` has two fields, counting those of embedded structs; ",
                ])
                .and(&["give one of the two `#[resource(skip)]`"])
                .raise("")
            }
            Role::Embedded(group) => check_distinct_columns(all, group.members),
            _ => {}
        }
        members = rest;
    }
}

const fn uses(mut members: &[Member], column: &str) -> usize {
    let mut count = 0;
    while let [member, rest @ ..] = members {
        count += match member.role {
            Role::Visible(stored, _) | Role::Sensitive(stored) => {
                same(stored.column, column) as usize
            }
            Role::Embedded(group) => uses(group.members, column),
            Role::Skipped | Role::Computed => 0,
        };
        members = rest;
    }
    count
}
