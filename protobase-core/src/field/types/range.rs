//! Ranges of numbers, dates and timestamps, which Diesel reads as a pair of bounds.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::error::BoxError;
use crate::field::{Class, Field, Shape, Value};

#[diagnostic::do_not_recommend]
impl<T: Field> Field for (Bound<T>, Bound<T>) {
    const SHAPE: Shape = Shape::of(Class::Opaque("a range"));

    fn from_text(text: &str) -> Result<Self, BoxError> {
        if text == "empty" {
            return Err("it is an empty range, which a pair of bounds cannot hold".into());
        }
        let inside = text.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')']));
        let (lower, upper) =
            inside.and_then(|inside| inside.split_once(',')).ok_or("it is not a range")?;
        let bound = |text: &str, included: bool| match text.trim_matches('"') {
            "" => Ok(Unbounded),
            text => T::from_text(text).map(if included { Included } else { Excluded }),
        };
        Ok((bound(lower, text.starts_with('['))?, bound(upper, text.ends_with(']'))?))
    }

    fn to_text(&self) -> String {
        let text = |bound: &Bound<T>| {
            let (Included(value) | Excluded(value)) = bound else { return String::new() };
            let text = match value.value() {
                time @ Value::Timestamp { .. } => {
                    time.to_string().replace('T', " ").replace("+00:00", "+00")
                }
                other => other.to_string(),
            };
            if text.contains(' ') { format!("\"{text}\"") } else { text }
        };
        let open = if matches!(self.0, Included(_)) { '[' } else { '(' };
        let close = if matches!(self.1, Included(_)) { ']' } else { ')' };
        format!("{open}{},{}{close}", text(&self.0), text(&self.1))
    }
}

/// The ranges in `{[1,2),[5,7)}`.
pub(super) fn split_multirange(text: &str) -> Option<impl Iterator<Item = &str>> {
    let inside = text.strip_prefix('{')?.strip_suffix('}')?;
    let ranges = inside.starts_with(['[', '(']) || inside.is_empty();
    ranges.then(|| inside.split_inclusive([']', ')']).map(|range| range.trim_start_matches(',')))
}
