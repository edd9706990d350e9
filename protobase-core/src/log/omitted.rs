//! What stands in an image for a value that was too large to store.
//!
//! It is `{"omitted_bytes":N}`. JSON columns are carried as text, so no captured value looks like it.

const PREFIX: &str = r#"{"omitted_bytes":"#;

/// The stand-in for a value of this many bytes.
pub fn stand_in(bytes: usize) -> String {
    format!("{PREFIX}{bytes}}}")
}

/// Why the value cannot be read, if it is a stand-in.
pub fn reason(value: &str) -> Option<String> {
    let bytes: u64 = value.strip_prefix(PREFIX)?.strip_suffix('}')?.parse().ok()?;
    Some(format!(
        "its {bytes} bytes were left out, since a change cannot be stored in more than 1 GB. Read the \
         record from its table, discard this event, and mark so large a field `#[resource(skip)]`"
    ))
}
