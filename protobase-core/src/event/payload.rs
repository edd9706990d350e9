//! An event's JSON, made from the stored text so that every digit is kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Layout;
use crate::log::{Entry, Image};
use crate::resource::{FieldDescriptor, Kind, Source};

/// How much of a change its JSON has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Full,
    /// Only what identifies the change.
    #[cfg(feature = "webhooks")]
    Thin,
}

/// Fields, each with its value from an image.
pub type Values<'a, 'b> = &'a mut dyn Iterator<Item = (&'b FieldDescriptor, &'b str)>;

/// JSON being written. Stored values go in as they are, since they were checked when they were read.
pub struct Json(Vec<u8>);

impl Json {
    pub fn of(capacity: usize, write: impl FnOnce(&mut Self)) -> String {
        let mut json = Self(Vec::with_capacity(capacity));
        write(&mut json);
        String::from_utf8(json.0).expect("only text was written")
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    pub fn value(&mut self, value: &impl Serialize) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("plain data is JSON");
        self
    }

    /// A 64-bit number, as a string.
    fn digits(&mut self, number: i64) -> &mut Self {
        self.raw("\"").value(&number).raw("\"")
    }

    fn object(&mut self, fields: Values<'_, '_>) {
        self.raw("{");
        for (place, (field, value)) in fields.enumerate() {
            self.raw(if place > 0 { "," } else { "" }).value(&field.name).raw(":");
            show(field.kind, field.array, value, self);
        }
        self.raw("}");
    }
}

impl Layout {
    /// The `data` of the entry's events, on one line.
    pub fn data(&self, entry: &Entry<'_>) -> String {
        Json::of(512, |out| self.write_data(entry, Detail::Full, out))
    }

    pub fn write_data(&self, entry: &Entry<'_>, detail: Detail, out: &mut Json) {
        out.raw(r#"{"resource":"#).value(&self.resource);
        out.raw(r#","operation":"#).value(&entry.operation);
        self.write_key(entry, out.raw(r#","key":"#));
        out.raw(r#","sequence":"#).digits(entry.sequence);
        if detail == Detail::Full {
            self.write_record(entry.before.as_deref(), out.raw(r#","before":"#));
            self.write_record(entry.after.as_deref(), out.raw(r#","after":"#));
            out.raw(r#","changed":"#).value(&self.changed(entry));
            out.raw(r#","actor":"#).value(&entry.actor);
            out.raw(r#","source":"#).value(&Source::of(entry.actor.as_ref()));
            out.raw(r#","tenant":"#).value(&entry.tenant);
            out.raw(r#","transaction":"#).digits(entry.transaction);
        }
        out.raw("}");
    }

    /// The key by field name.
    pub fn write_key(&self, entry: &Entry<'_>, out: &mut Json) {
        self.with_key(entry, |values| out.object(values));
    }

    fn write_record(&self, image: Option<&RawValue>, out: &mut Json) {
        match image {
            Some(image) => self.with_record(image, |values| out.object(values)),
            None => _ = out.raw("null"),
        }
    }

    pub fn with_key<T>(&self, entry: &Entry<'_>, read: impl FnOnce(Values<'_, '_>) -> T) -> T {
        let parts: Vec<&RawValue> = serde_json::from_str(entry.key.get()).unwrap_or_default();
        let former = parts.first().map(|part| part.get()).filter(|part| part.starts_with('{'));
        // A build from before a change of key goes on showing its own, while the images have it.
        if let Some(own) = self.other_key.as_ref().and_then(|_| self.key_in_image(entry)) {
            return read(&mut self.key.iter().zip(own));
        }
        if let Some(former) = former.and_then(|former| Image::parse(former).ok()) {
            let fields = Vec::from_iter(former.columns().map(|(column, _)| self.field_for(column)));
            return read(&mut fields.iter().zip(former.columns().map(|(_, value)| value)));
        }
        let key = self.other_key.as_ref().unwrap_or(&self.key);
        read(&mut key.iter().zip(parts.iter().map(|part| part.get())))
    }

    fn key_in_image<'a>(&self, entry: &'a Entry<'_>) -> Option<Vec<&'a str>> {
        let image = Image::parse(entry.after.as_ref().or(entry.before.as_ref())?.get()).ok()?;
        self.key.iter().map(|field| image.get_any(&field.column, &field.was, 0)).collect()
    }

    /// The field of a former key's column, which may be gone.
    fn field_for(&self, column: &str) -> FieldDescriptor {
        let known = self.known.iter().find(|field| field.goes_by(column)).cloned();
        known.unwrap_or_else(|| FieldDescriptor { name: column.into(), ..Default::default() })
    }

    pub fn with_record<T>(&self, image: &RawValue, read: impl FnOnce(Values<'_, '_>) -> T) -> T {
        let image = Image::parse(image.get()).unwrap_or_default();
        let values = self.values(&image).map(|value| value.unwrap_or("null"));
        read(&mut self.visible.iter().zip(values).filter(|(field, _)| !field.sensitive))
    }
}

/// An image value as users see it.
pub fn shown(field: &FieldDescriptor, value: &str) -> String {
    Json::of(value.len(), |out| show(field.kind, field.array, value, out))
}

/// Writes an image value as users see it. One that is not of its kind, after a retype, stays as it is.
fn show(kind: Kind, array: bool, value: &str, out: &mut Json) {
    if array && let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(value) {
        out.raw("[");
        for (place, element) in elements.iter().enumerate() {
            out.raw(if place > 0 { "," } else { "" });
            show(kind, element.get().starts_with('['), element.get(), out);
        }
        out.raw("]");
    } else {
        out.raw(converted(kind, value).as_deref().unwrap_or(value));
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
            assert_eq!(Json::of(0, |out| show(kind, array, value, out)), shown);
        }
    }
}
