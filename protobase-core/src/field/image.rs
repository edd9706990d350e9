//! Reading image values, which are JSON text.

use std::borrow::Cow;

use crate::error::BoxError;

pub(super) const NULL: &str = "null";

/// A string's contents, or any other value as it stands.
#[inline]
pub fn text_of(image: &str) -> Result<Cow<'_, str>, BoxError> {
    match image.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => Ok(text.into()),
        Some(_) => Ok(serde_json::from_str::<String>(image)?.into()),
        None if image == NULL => Err("it is null, and its type is not an `Option`".into()),
        None => Ok(image.into()),
    }
}
