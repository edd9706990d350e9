use sha2::{Digest, Sha256};

/// 16 hexadecimal digits that stand for a text, whichever line endings a checkout gave it.
pub fn fingerprint(text: &str) -> String {
    let digest = Sha256::digest(text.replace("\r\n", "\n"));
    hex::encode(&digest[..8])
}

/// The same for SQL, without its comment lines: editing one must not call for a migration.
pub fn sql_fingerprint(sql: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("--");
    fingerprint(&Vec::from_iter(sql.lines().filter(is_code)).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_endings_do_not_count() {
        assert_eq!(fingerprint("a\r\nb"), fingerprint("a\nb"));
        assert_ne!(fingerprint("a\nb"), fingerprint("ab"));
    }

    #[test]
    fn comments_in_sql_do_not_count() {
        assert_eq!(
            sql_fingerprint("-- Why.\nselect\n\n    -- How.\n1"),
            sql_fingerprint("select\n1")
        );
        assert_ne!(sql_fingerprint("select\n1"), sql_fingerprint("select\n2"));
    }
}
