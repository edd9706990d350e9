//! The values of an enum that derives `Field`.

use super::{Kind, Value};
use crate::error::BoxError;

/// An enum's variants, as they are stored.
#[derive(Debug)]
pub struct Labels {
    /// The Rust type.
    pub name: &'static str,
    /// `Text`, or one of the integers.
    pub kind: Kind,
    /// No attribute says how the labels are spelt, and a hand-written `FromSql` may differ.
    pub assumed: bool,
    pub variants: &'static [Label],
    /// Each `was`, with the position of its variant.
    pub earlier: &'static [(&'static str, usize)],
}

/// A variant of an enum.
#[derive(Debug)]
pub struct Label {
    pub text: &'static str,
    /// The discriminant, when that is what is stored.
    pub number: i64,
}

impl Labels {
    pub(crate) const fn is_numbered(&self) -> bool {
        !matches!(self.kind, Kind::Text)
    }

    /// The position of the variant that is stored as `text`.
    pub fn position(&self, text: &str) -> Result<usize, BoxError> {
        let mut variants = self.variants.iter();
        let found = if self.is_numbered() {
            let number = text.parse().ok();
            variants.position(|label| Some(label.number) == number)
        } else {
            variants
                .position(|label| label.text == text)
                .or_else(|| self.renamed(text))
                .or_else(|| self.respelt(text))
        };
        found.ok_or_else(|| {
            let name = self.name;
            format!("`{name}` has no variant for {text:?}: add one, or name it with `#[field(rename = …)]`, or with `#[field(was = …)]` if it is an earlier label").into()
        })
    }

    /// The variant that had `text` as its label.
    fn renamed(&self, text: &str) -> Option<usize> {
        self.earlier.iter().find(|(label, _)| *label == text).map(|(_, position)| *position)
    }

    /// The one variant that differs from `text` only in case and separators.
    fn respelt(&self, text: &str) -> Option<usize> {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
        }
        let mut alike = (0..self.variants.len())
            .filter(|&at| self.assumed && letters(self.variants[at].text).eq(letters(text)));
        alike.next().filter(|_| alike.next().is_none())
    }

    #[inline]
    pub fn value(&self, position: usize) -> Value<'static> {
        let label = &self.variants[position];
        if self.is_numbered() {
            Value::Integer(label.number)
        } else {
            Value::Text(label.text.into())
        }
    }
}
