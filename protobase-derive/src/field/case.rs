//! How a variant's name becomes its label. Diesel and diesel-derive-enum split words differently.

use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

use crate::record::snake_case_by_capitals as snake;

pub type Case = fn(&str) -> String;

/// Diesel's `rename_all`, and ours.
pub const RENAME_ALL: [(&str, Case); 8] = [
    ("lowercase", str::to_ascii_lowercase),
    ("UPPERCASE", str::to_ascii_uppercase),
    ("PascalCase", str::to_owned),
    ("camelCase", |name| {
        name.chars().take(1).map(|c| c.to_ascii_lowercase()).chain(name.chars().skip(1)).collect()
    }),
    ("snake_case", snake),
    ("SCREAMING_SNAKE_CASE", |name| snake(name).to_ascii_uppercase()),
    ("kebab-case", |name| snake(name).replace('_', "-")),
    ("SCREAMING-KEBAB-CASE", |name| snake(name).to_ascii_uppercase().replace('_', "-")),
];

/// diesel-derive-enum's `DbValueStyle`.
pub const VALUE_STYLES: [(&str, Case); 8] = [
    ("snake_case", str::to_snake_case),
    ("camelCase", str::to_lower_camel_case),
    ("kebab-case", str::to_kebab_case),
    ("PascalCase", str::to_upper_camel_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("UPPERCASE", str::to_uppercase),
    ("verbatim", str::to_owned),
    ("verbatimcase", str::to_owned),
];

pub fn find(cases: &[(&str, Case)], name: &str) -> Option<Case> {
    cases.iter().find(|(known, _)| *known == name).map(|(_, case)| *case)
}
