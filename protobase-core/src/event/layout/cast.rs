//! What a stored value may have become when its column changed its type or its labels.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::field::text_of;
use crate::resource::{FieldDescriptor, Kind};

/// The image value as PostgreSQL's usual cast to the field's type gives it, if there is one.
pub fn cast(field: &FieldDescriptor, value: &str) -> Option<String> {
    if !field.array {
        return scalar(field.kind, value);
    }
    let value = if value.starts_with('[') { value.into() } else { format!("[{value}]") };
    each_element(&value, &|element| scalar(field.kind, element))
}

fn scalar(kind: Kind, value: &str) -> Option<String> {
    let whole = text_of(value).ok()?;
    let text = whole.trim();
    let number = || match text {
        "true" => Some("1"),
        "false" => Some("0"),
        _ => text.parse::<f64>().is_ok().then_some(text),
    };
    match kind {
        Kind::Integer | Kind::BigInteger => rounded(number()?).map(|number| number.to_string()),
        Kind::Float | Kind::Decimal => number().map(quoted),
        Kind::Bool => match &*text.to_lowercase() {
            "t" | "true" | "y" | "yes" | "on" => Some("true".into()),
            "f" | "false" | "n" | "no" | "off" => Some("false".into()),
            _ => Some((text.parse::<i64>().ok()? != 0).to_string()),
        },
        Kind::Json => Some(quoted(value)),
        Kind::Bytes => Some(quoted(&format!("\\x{}", hex::encode(&*whole)))),
        Kind::Time => Some(quoted(text.split_once('T')?.1.trim_end_matches("+00:00"))),
        _ => None,
    }
}

/// Half away from zero, and by the digits, since a float has too few of them.
fn rounded(number: &str) -> Option<i64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    fraction.bytes().all(|digit| digit.is_ascii_digit()).then_some(())?;
    let step = if number.starts_with('-') { -1 } else { 1 };
    whole.parse::<i64>().ok()?.checked_add(if fraction >= "5" { step } else { 0 })
}

/// The value with its labels as they are called after these renames, and as each was called before.
pub fn relabelled(renames: &BTreeMap<String, String>, value: &str) -> Vec<String> {
    let replace = |other: &dyn Fn(&str) -> Option<String>| {
        let label = |value: &str| other(&text_of(value).ok()?).map(|label| quoted(&label));
        if value.starts_with('[') { each_element(value, &label) } else { label(value) }
    };
    let later = replace(&|label| renames.get(label).cloned());
    let earlier = (0..renames.len()).map(|place| {
        replace(&|label| {
            let all = Vec::from_iter(renames.iter().filter(|(_, later)| *later == label));
            all.get(place).or(all.first()).map(|(earlier, _)| earlier.to_string())
        })
    });
    [later].into_iter().chain(earlier).flatten().collect()
}

/// An element that `convert` has nothing for stays as it is.
fn each_element(array: &str, convert: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let elements: Vec<&RawValue> = serde_json::from_str(array).ok()?;
    let converted = elements.iter().map(|it| convert(it.get()).unwrap_or_else(|| it.get().into()));
    Some(format!("[{}]", Vec::from_iter(converted).join(",")))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_cast_as_postgresql_does() {
        for (kind, array, value, expected) in [
            (Kind::BigInteger, false, "9007199254740993.49", Some("9007199254740993")),
            (Kind::Integer, false, "-0.5", Some("-1")),
            (Kind::Integer, false, r#""NaN""#, None),
            (Kind::Integer, true, "[true,null]", Some("[1,null]")),
            (Kind::Bool, false, r#""Yes""#, Some("true")),
            (Kind::Time, false, r#""2027-01-02T03:04:05+00:00""#, Some(r#""03:04:05""#)),
        ] {
            let field = FieldDescriptor { kind, array, ..FieldDescriptor::default() };
            assert_eq!(cast(&field, value).as_deref(), expected, "{value}");
        }
    }

    #[test]
    fn labels_are_renamed_both_ways() {
        let renames = BTreeMap::from([("a".into(), "c".into()), ("b".into(), "c".into())]);
        assert_eq!(relabelled(&renames, r#""a""#), [r#""c""#]);
        assert_eq!(relabelled(&renames, r#"["c","x"]"#)[1..], [r#"["a","x"]"#, r#"["b","x"]"#]);
    }
}
