//! A parsed filter.

use std::ops::Range;

use crate::literal::Literal;

/// Bytes of the filter's text.
pub type Place = Range<usize>;

#[derive(Debug)]
pub struct Mistake {
    pub message: String,
    pub place: Place,
}

impl Mistake {
    pub fn new(place: &Place, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: place.clone() }
    }
}

#[derive(Debug, PartialEq)]
pub enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    Test(Name, Operator, Vec<Term>),
    Regex(Name, String),
    /// Stands for a part whose mistake has been reported.
    Mistaken,
}

/// A field, perhaps with a path into it.
#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    pub segments: Vec<String>,
    pub place: Place,
}

/// The library's `Operator` has variants of the same names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Has,
    Present,
    IsNull,
    IsTrue,
}

impl Operator {
    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            other => other,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub value: Operand,
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    Literal(Literal),
    /// A string with stars, as the text between them. Only `=` and `!=` take them as wildcards.
    Starred(Vec<String>),
    /// Plus these nanoseconds.
    Now(i128),
    Field(Name),
    Null,
}
