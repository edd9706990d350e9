//! One comparison of a filter.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::OnceLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value as Json;

use super::check::{Operand, Operator, Term};
use super::compare::{compare, matches_wildcard, scalar};
use super::lookup::{Location, Path, Purpose};
use crate::field::Value;
use crate::resource::{Member, Resource};

/// A field, an operator and `N` operands, of which any may satisfy it.
pub struct Test<const N: usize> {
    field: Location,
    operator: Operator,
    operands: [Operand; N],
}

impl<const N: usize> Test<N> {
    /// The test, or a compile error.
    #[track_caller]
    pub const fn new(
        members: &'static [Member],
        path: Path,
        operator: Operator,
        terms: [Term; N],
    ) -> Self {
        let field = path.locate(members, Purpose::Subject);
        operator.check(path, field.shape);
        let mut operands = [Operand::Now(0); N];
        let mut at = 0;
        while at < N {
            operands[at] = terms[at].check(members, path, field.shape.class);
            at += 1;
        }
        Self { field, operator, operands }
    }

    #[inline]
    pub fn holds<R: Resource>(&self, record: &R::Record, now: Timestamp) -> bool {
        let value = || self.field.read::<R>(record);
        let meets = |value: &Value<'_>, wanted: fn(Ordering) -> bool| {
            self.operands.iter().any(|operand| {
                let other = match *operand {
                    Operand::Wildcard(parts) => {
                        return matches!(value, Value::Text(text) if matches_wildcard(text, parts));
                    }
                    Operand::Constant(constant) => constant.value(),
                    Operand::Now(offset) => {
                        Value::Timestamp { nanos: now.as_nanosecond() + offset, zoned: true }
                    }
                    Operand::Field(location) => location.read::<R>(record),
                };
                compare(value, &other).is_some_and(wanted)
            })
        };
        match self.operator {
            Operator::Equal => meets(&value(), Ordering::is_eq),
            Operator::Less => meets(&value(), Ordering::is_lt),
            Operator::LessOrEqual => meets(&value(), Ordering::is_le),
            Operator::Greater => meets(&value(), Ordering::is_gt),
            Operator::GreaterOrEqual => meets(&value(), Ordering::is_ge),
            Operator::Has => {
                self.field.any::<R>(record, |value| has(value, |item| meets(item, Ordering::is_eq)))
            }
            Operator::Present => self.field.any::<R>(record, |value| match value {
                Value::Array(items) => !items.is_empty(),
                other => !matches!(other, Value::Null),
            }),
            Operator::IsNull => matches!(value(), Value::Null),
            Operator::IsTrue => matches!(value(), Value::Bool(true)),
            Operator::Regex => unreachable!("a regex is tested by `matches`"),
        }
    }

    pub fn matches<R: Resource>(&self, record: &R::Record, pattern: &Pattern) -> bool {
        matches!(self.field.read::<R>(record), Value::Text(text) if pattern.regex().is_match(&text))
    }
}

/// Whether an element of an array, a key of an object, or a lone JSON value is `wanted`.
fn has(value: &Value<'_>, wanted: impl Fn(&Value<'_>) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| match item {
            Value::Json(json) => wanted(&scalar(json)),
            item => wanted(item),
        }),
        Value::Json(json) => match &**json {
            Json::Array(items) => items.iter().any(|item| wanted(&scalar(item))),
            Json::Object(members) => members.keys().any(|key| wanted(&Value::Text(key.into()))),
            _ => false,
        },
        other => wanted(other),
    }
}

/// Whether the keys lead to a value that is `wanted`, through every element of an array on the way.
fn any_inside(json: &Json, keys: &[&str], wanted: &impl Fn(&Value<'_>) -> bool) -> bool {
    match (keys, json) {
        ([], _) => wanted(&scalar(json)),
        (_, Json::Array(items)) => items.iter().any(|item| any_inside(item, keys, wanted)),
        ([key, rest @ ..], _) => json.get(key).is_some_and(|inner| any_inside(inner, rest, wanted)),
    }
}

impl Location {
    #[inline]
    fn whole_column<R: Resource>(self, record: &R::Record) -> Value<'_> {
        match R::value(record, self.member) {
            Value::Columns(mut columns) => columns.swap_remove(self.column),
            value => value,
        }
    }

    /// For `:`, which in AIP-160 is the one operator whose path may go through an array.
    #[inline]
    fn any<R: Resource>(self, record: &R::Record, wanted: impl Fn(&Value<'_>) -> bool) -> bool {
        let in_document = |value: &Value<'_>| matches!(value, Value::Json(json) if any_inside(json, self.keys, &wanted));
        match &self.whole_column::<R>(record) {
            Value::Array(items) if !self.keys.is_empty() => items.iter().any(in_document),
            document @ Value::Json(_) => in_document(document),
            value => wanted(value),
        }
    }

    #[inline]
    fn read<R: Resource>(self, record: &R::Record) -> Value<'_> {
        match self.whole_column::<R>(record) {
            Value::Json(Cow::Borrowed(json)) => self.inside(json),
            Value::Json(Cow::Owned(json)) => self.inside(&json).into_owned(),
            value => value,
        }
    }

    fn inside(self, json: &Json) -> Value<'_> {
        self.keys.iter().try_fold(json, |json, key| json.get(key)).map_or(Value::Null, scalar)
    }
}

/// A regular expression that the macro has checked, compiled on first use.
pub struct Pattern {
    text: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(text: &'static str) -> Self {
        Self { text, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(self.text).expect("the macro compiled this regex"))
    }
}
