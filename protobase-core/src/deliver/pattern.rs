//! Patterns of event names, and how a subscription's are stored as one text.

/// The SQL function `scrub` splits by it too.
const SEPARATOR: &str = ", ";

pub fn matches(pattern: &str, resource: &str, event: &str) -> bool {
    pattern == event || covers(pattern, resource)
}

/// Whether it matches every event that the resource may ever have.
pub fn covers(pattern: &str, resource: &str) -> bool {
    pattern == "*" || pattern.strip_suffix(".*") == Some(resource)
}

pub fn join(patterns: &[String]) -> String {
    patterns.join(SEPARATOR)
}

pub fn split(stored: &str) -> impl Iterator<Item = &str> {
    stored.split(SEPARATOR)
}
