//! The names of what is installed for a resource.

use super::fingerprint;
use crate::store::{Schemas, quote};

/// PostgreSQL silently cuts longer names.
const LONGEST: usize = 63;

pub fn capture_function(resource: &str) -> String {
    fit("capture_", resource, "")
}

pub fn snapshot_function(resource: &str) -> String {
    fit("snapshot_", resource, "")
}

pub fn trigger(table: &str, suffix: &str) -> String {
    fit("", table, suffix)
}

/// One of our functions, qualified and quoted.
pub fn qualified(schemas: &Schemas, function: &str) -> String {
    format!("{}.{}", quote::identifier(schemas.changes()), quote::identifier(function))
}

/// The setting in which a transaction keeps its stretch and salt for this resource.
pub fn chain_setting(schemas: &Schemas, resource: &str) -> String {
    format!("{}.chain_{}", schemas.changes(), fingerprint(resource))
}

/// Shortens a long stem, keeping it distinct by its fingerprint.
fn fit(prefix: &str, stem: &str, suffix: &str) -> String {
    let room = LONGEST - prefix.len() - suffix.len();
    if stem.len() <= room {
        return format!("{prefix}{stem}{suffix}");
    }
    let mark = fingerprint(stem);
    let start = (0..room - mark.len()).rev().find_map(|end| stem.get(..end)).unwrap_or_default();
    format!("{prefix}{start}_{mark}{suffix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_fit_and_stay_apart() {
        assert_eq!(trigger("orders", "_changes"), "orders_changes");
        let [a, b] = ["a", "b"].map(|end| capture_function(&format!("{}{end}", "é".repeat(31))));
        assert!(a.len() <= 63 && b.len() <= 63);
        assert_ne!(a, b);
    }
}
