/// Replaces each `{name}` that has a value. It makes one pass, so braces in a value stay as they are.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| [*value, rest])
        });
        filled.extend(known.unwrap_or(["{", piece]));
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_not_filled_in_turn() {
        assert_eq!(fill("{a} '{}' {b} {c", &[("a", "{b}"), ("b", "2")]), "{b} '{}' 2 {c");
    }
}
