//! The order of values: PostgreSQL's, under the C collation.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value as Json;

use crate::field::{Value, interval_length};

/// `None` when either is null, or when JSON holds another type than it is compared with.
#[inline]
pub(super) fn compare(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    use Value::*;
    Some(match (a, b) {
        (Bool(a), Bool(b)) => a.cmp(b),
        (Integer(a), Integer(b)) => a.cmp(b),
        (Text(a), Text(b)) => a.cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Time(a), Time(b))
        | (Date(a) | Timestamp { nanos: a, .. }, Date(b) | Timestamp { nanos: b, .. }) => a.cmp(b),
        (&Interval { months, days, nanos }, &Interval { months: m, days: d, nanos: n }) => {
            interval_length(months, days, nanos).cmp(&interval_length(m, d, n))
        }
        (Decimal(a), Decimal(b)) => compare_decimals(a, b),
        (Decimal(a), Integer(b)) => compare_decimals(a, &b.to_string()),
        (Integer(a), Decimal(b)) => compare_decimals(&a.to_string(), b),
        (Json(a), Json(b)) => (a == b).then_some(Ordering::Equal)?,
        _ => {
            let (a, b) = (float(a)?, float(b)?);
            // NaN equals itself, and is above every number.
            a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
        }
    })
}

fn float(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        Value::Real(number) => Some((*number).into()),
        Value::Double(number) => Some(*number),
        Value::Decimal(digits) => digits.parse().ok(),
        _ => None,
    }
}

/// Exact at any length, without the `numeric` feature.
fn compare_decimals(a: &str, b: &str) -> Ordering {
    /// Whether it is negative, and a magnitude that sorts.
    fn split(number: &str) -> (bool, (usize, &str, &str)) {
        let digits = number.trim_start_matches(['-', '0']);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.trim_end_matches('0');
        let zero = whole.is_empty() && fraction.is_empty();
        (number.starts_with('-') && !zero, (whole.len(), whole, fraction))
    }
    match (split(a), split(b)) {
        ((false, a), (false, b)) => a.cmp(&b),
        ((true, a), (true, b)) => b.cmp(&a),
        ((a_negative, _), (b_negative, _)) => b_negative.cmp(&a_negative),
    }
}

/// A JSON value as the plain value that it holds, unless it is an array or an object.
pub(super) fn scalar(json: &Json) -> Value<'_> {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number
            .as_i64()
            .map(Value::Integer)
            .or(number.as_f64().map(Value::Double))
            .unwrap_or(Value::Null),
        Json::String(text) => Value::Text(text.into()),
        Json::Array(_) | Json::Object(_) => Value::Json(Cow::Borrowed(json)),
    }
}

/// Whether `text` is these parts in order, with anything between them.
pub(super) fn matches_wildcard(text: &str, parts: &[&str]) -> bool {
    let [first, middle @ .., last] = parts else { return parts == [text] };
    let inside = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|inside| {
            middle.iter().try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
