//! An event's JSON, made from the stored text so that every digit is kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Layout;
use crate::log::{Entry, Image};
use crate::resource::{Actor, FieldDescriptor, Kind, Operation, Source};

#[derive(Serialize)]
struct Data<'a> {
    resource: &'a str,
    operation: Operation,
    key: Box<RawValue>,
    sequence: String,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

/// What a thin payload leaves out.
#[derive(Serialize)]
struct Details<'a> {
    before: Option<Box<RawValue>>,
    after: Option<Box<RawValue>>,
    changed: Vec<String>,
    actor: Option<&'a Actor>,
    source: Source,
    tenant: Option<&'a str>,
    transaction: String,
}

impl Layout {
    /// The `data` of the entry's events, on one line.
    pub fn data(&self, entry: &Entry<'_>) -> Box<RawValue> {
        let details = Details {
            before: entry.before.map(|image| self.record_json(image.get())),
            after: entry.after.map(|image| self.record_json(image.get())),
            changed: self.changed(entry),
            actor: entry.actor.as_ref(),
            source: Source::of(entry.actor.as_ref()),
            tenant: entry.tenant.as_deref(),
            transaction: entry.transaction.to_string(),
        };
        self.data_with(entry, Some(details))
    }

    /// Only what identifies the change.
    #[cfg(feature = "webhooks")]
    pub fn thin_data(&self, entry: &Entry<'_>) -> Box<RawValue> {
        self.data_with(entry, None)
    }

    fn data_with(&self, entry: &Entry<'_>, details: Option<Details<'_>>) -> Box<RawValue> {
        let (resource, operation) = (&*entry.resource, entry.operation);
        let (key, sequence) = (self.key_json(entry), entry.sequence.to_string());
        json(&Data { resource, operation, key, sequence, details })
    }

    /// The key by field name.
    pub fn key_json(&self, entry: &Entry<'_>) -> Box<RawValue> {
        let parts: Vec<&RawValue> = serde_json::from_str(entry.key.get()).unwrap_or_default();
        object(self.key.iter().zip(parts.iter().map(|part| part.get())))
    }

    fn record_json(&self, image: &str) -> Box<RawValue> {
        let image = Image::parse(image).unwrap_or_default();
        let values = self.values(&image).map(|value| value.unwrap_or("null"));
        object(self.visible.iter().zip(values).filter(|(field, _)| !field.sensitive))
    }
}

pub(super) fn json(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("plain data is JSON")
}

fn object<'a>(fields: impl Iterator<Item = (&'a FieldDescriptor, &'a str)>) -> Box<RawValue> {
    let mut out = String::from("{");
    for (place, (field, value)) in fields.enumerate() {
        out += if place > 0 { "," } else { "" };
        out += json(&field.name).get();
        out += ":";
        show(field.kind, field.array, value, &mut out);
    }
    RawValue::from_string(out + "}").unwrap_or_default()
}

/// Writes an image value as users see it. One that is not of its kind, after a retype, stays as it is.
fn show(kind: Kind, array: bool, value: &str, out: &mut String) {
    if array && let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(value) {
        out.push('[');
        for (place, element) in elements.iter().enumerate() {
            *out += if place > 0 { "," } else { "" };
            show(kind, element.get().starts_with('['), element.get(), out);
        }
        return out.push(']');
    }
    match converted(kind, value) {
        Some(shown) => *out += &shown,
        None => *out += value,
    }
}

fn converted(kind: Kind, value: &str) -> Option<String> {
    match kind {
        Kind::BigInteger | Kind::Decimal => value
            .starts_with(|c: char| c == '-' || c.is_ascii_digit())
            .then(|| format!("\"{value}\"")),
        Kind::Timestamp => value.strip_suffix("+00:00\"").map(|time| format!("{time}Z\"")),
        Kind::Bytes => {
            let bytes = hex::decode(value.strip_prefix(r#""\\x"#)?.strip_suffix('"')?).ok()?;
            Some(format!("\"{}\"", BASE64_STANDARD.encode(bytes)))
        }
        Kind::Json => {
            let text: String = serde_json::from_str(value).ok()?;
            let document: &RawValue = serde_json::from_str(&text).ok()?;
            Some(document.get().replace(['\n', '\r'], " "))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_exactly() {
        for (kind, array, value, shown) in [
            (Kind::BigInteger, false, "-9223372036854775808", r#""-9223372036854775808""#),
            (Kind::Decimal, true, r#"[[1.50,null],["NaN",0]]"#, r#"[["1.50",null],["NaN","0"]]"#),
            (Kind::Timestamp, false, r#""2027-01-02T12:00:00+00:00""#, r#""2027-01-02T12:00:00Z""#),
            (Kind::Bytes, false, r#""\\x00ff""#, r#""AP8=""#),
            (Kind::Json, false, r#""{\"a\":\n1e999999}""#, r#"{"a": 1e999999}"#),
            (Kind::Json, false, "null", "null"),
        ] {
            let mut out = String::new();
            show(kind, array, value, &mut out);
            assert_eq!(out, shown);
        }
    }
}
