//! What the text of a `WHERE` clause proves about it, which spares a write its guards.

use crate::store::quote;

/// Whether the clause requires each column of the key to equal a bind. In doubt, no.
pub fn is_by_key(clause: &str, table: &str, key: &[String]) -> bool {
    let Some(condition) = condition_of(clause) else { return false };
    key.iter().all(|column| requires(condition, table, &quote::identifier(column)))
}

/// Whether one pair of parentheses holds the whole condition. In doubt, no.
pub fn is_enclosed(clause: &str) -> bool {
    matches!(condition_of(clause).and_then(split_group), Some((_, "")))
}

/// The condition, unless a literal, a comment or a quoted name in it could hold a parenthesis.
fn condition_of(clause: &str) -> Option<&str> {
    let is_bind = |after_dollar: &str| after_dollar.starts_with(|c: char| c.is_ascii_digit());
    let is_plain = !["'", "--", "/*"].iter().any(|start| clause.contains(start))
        && clause.split('$').skip(1).all(is_bind)
        && !clause.split('"').skip(1).step_by(2).any(|name| name.contains(['(', ')']));
    clause.strip_prefix(" WHERE ").filter(|_| is_plain)
}

/// Diesel renders a comparison as `(a = $1)`, and a conjunction as `(left AND right)`.
fn requires(condition: &str, table: &str, column: &str) -> bool {
    let Some((inner, "")) = split_group(condition) else { return false };
    let bind = [table, ".", column, " = $"].iter().try_fold(inner, |rest, s| rest.strip_prefix(s));
    if let Some(number) = bind {
        return number.bytes().all(|digit| digit.is_ascii_digit());
    }
    let Some((_, rest)) = split_group(inner) else { return false };
    let left = &inner[..inner.len() - rest.len()];
    let Some(right) = rest.strip_prefix(" AND ") else { return false };
    let is_one_operand = right.chars().all(|c| c.is_alphanumeric() || "\"._".contains(c))
        || matches!(split_group(right), Some((_, "")));
    is_one_operand && (requires(left, table, column) || requires(right, table, column))
}

/// What is inside the leading parentheses, and what follows them.
fn split_group(text: &str) -> Option<(&str, &str)> {
    let (text, mut depth) = (text.strip_prefix('(')?, 1);
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use diesel::dsl::{not, sql};
    use diesel::prelude::*;
    use diesel::query_builder::IntoUpdateTarget;
    use diesel::sql_types::Bool;

    use crate::db::sql::text_of;

    diesel::table!(t (a, b) { a -> Int4, b -> Int4, open -> Bool, });

    macro_rules! by_key {
        ($target:expr) => {{
            let clause = text_of(&$target.into_update_target().where_clause).unwrap();
            super::is_by_key(&clause, r#""t""#, &["a".into(), "b".into()])
        }};
    }

    #[test]
    fn needs_the_whole_key_among_the_conjuncts() {
        let found = t::table.find((1, 2));
        assert!(by_key!(found));
        assert!(by_key!(found.filter(t::open).filter(t::a.gt(0).or(t::open))));
        assert!(by_key!(t::table.filter(t::b.eq(1)).filter(t::open.eq(true).and(t::a.eq(1)))));

        assert!(!by_key!(t::table));
        assert!(!by_key!(t::table.filter(t::a.eq(1))));
        assert!(!by_key!(t::table.filter(t::a.eq(1).and(t::b.eq(t::a)))));
        assert!(!by_key!(t::table.filter(not(t::a.eq(1).and(t::b.eq(2))))));
        assert!(!by_key!(t::table.filter(t::a.eq(1).and(t::b.eq(2)).eq(false))));
        assert!(!by_key!(found.or_filter(t::open)));
        assert!(!by_key!(found.filter(sql::<Bool>("false OR true"))));
        assert!(!by_key!(found.filter(sql::<Bool>("(false)or(true)"))));
    }

    #[test]
    fn only_parentheses_that_count_enclose_a_condition() {
        let enclosed = |condition| super::is_enclosed(&format!(" WHERE {condition}"));
        assert!(enclosed(r#"(("t"."a" = $1) OR (("t"."b" - $2) > $3))"#));
        for open in [
            "a or b",
            "(a) or (b)",
            "(a = '(') or (b = ')')",
            "(a = $x$($x$) or (b = $x$)$x$)",
            r#"("(") or (")")"#,
            "(a /* ( */) or (b /* ) */)",
            "(a -- (\n) or (b -- )\n)",
        ] {
            assert!(!enclosed(open), "{open}");
        }
    }
}
