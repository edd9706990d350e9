//! Shows a place inside a filter. Stable Rust cannot point into a string literal.

use super::syntax::Place;

/// Characters shown on each side of the place, and of the place itself.
const CONTEXT: usize = 40;

/// Two more lines for an error: the filter, and carets under `place`.
pub fn pointing_at(text: &str, place: Place) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let flatten = |c: char| if c.is_control() { ' ' } else { c };
    let before = text[..place.start].rsplit('\n').next().unwrap_or_default().trim_start();
    let hidden = before.chars().count().saturating_sub(CONTEXT);
    let before = (hidden > 0).then_some('…').into_iter().chain(before.chars().skip(hidden));
    let before: String = before.map(flatten).collect();

    let line = text[place.start..].lines().next().unwrap_or_default();
    let width = text[place].chars().count().min(line.chars().count()).clamp(1, CONTEXT);
    let shown: String = line.chars().take(width + CONTEXT).map(flatten).collect();
    let cut = if line.chars().nth(width + CONTEXT).is_some() { "…" } else { "" };

    let indent = " ".repeat(before.chars().count());
    format!("\n    {before}{shown}{cut}\n    {indent}{}", "^".repeat(width))
}
