//! `json` and `jsonb`, as a `serde_json::Value` or as a type with `#[field(json)]`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::error::BoxError;
use crate::field::{Class, Value};

/// serde_json's own limit.
const DEEPEST: usize = 128;

field!(
    Json,
    Class::Json,
    |text| Ok(
        serde_json::from_str(text).or_else(|error| quoting_huge_numbers(text, 0).ok_or(error))?
    ),
    |json| Value::Json(Cow::Borrowed(json))
);

/// PostgreSQL takes `1e999999`, and `Value` has no such number. A string keeps every digit.
fn quoting_huge_numbers(text: &str, depth: usize) -> Option<Json> {
    let text = text.trim();
    let inner = |raw: &RawValue| quoting_huge_numbers(raw.get(), depth + 1);
    match text.bytes().next().filter(|_| depth < DEEPEST)? {
        b'[' => serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(inner).collect(),
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            members.into_iter().map(|(key, raw)| Some((key, inner(raw)?))).collect()
        }
        b'-' | b'0'..=b'9' if serde_json::from_str::<&RawValue>(text).is_ok() => {
            Some(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
        }
        _ => serde_json::from_str(text).ok(),
    }
}

/// What `#[field(json)]` needs of a type.
pub trait Document: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Document for T {}

pub fn from_text<T: DeserializeOwned>(text: &str) -> Result<T, BoxError> {
    Ok(serde_json::from_str(text)?)
}

pub fn value<T: Serialize>(document: &T) -> Value<'static> {
    serde_json::to_value(document).map_or(Value::Null, |json| Value::Json(Cow::Owned(json)))
}
