//! Users' text as text in SQL.

/// Quotes a name.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes a string, whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('\'', "''");
    if escaped.contains('\\') {
        format!("E'{}'", escaped.replace('\\', "\\\\"))
    } else {
        format!("'{escaped}'")
    }
}

/// Quotes the body of a function or a `do` block, with a tag that it does not hold.
pub fn body(text: &str) -> String {
    let mut tag = String::from("$body");
    while text.contains(&tag) {
        tag.push('_');
    }
    format!("{tag}$\n{}\n{tag}$", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_stay_inside() {
        assert_eq!(identifier(r#"a"b"#), r#""a""b""#);
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(literal(r"a\'"), r"E'a\\'''");
        assert_eq!(body("$body$"), "$body_$\n$body$\n$body_$");
    }
}
