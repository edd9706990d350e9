//! What a plain Diesel statement may do, judged from its text.

use diesel::QueryResult;

use super::sql::{Fragment, text_of};

/// Words that a parenthesis can follow in a query that calls none of the user's functions.
const HARMLESS: [&str; 27] = [
    "all", "and", "any", "as", "avg", "by", "coalesce", "count", "distinct", "exists", "filter",
    "from", "having", "in", "join", "lower", "max", "min", "not", "on", "or", "over", "select",
    "sum", "union", "upper", "where",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    /// Also whatever is in doubt: taking a read for a write costs only time.
    MayWrite,
    Begins,
}

impl Effect {
    pub fn of(statement: Fragment<'_>) -> QueryResult<Self> {
        Ok(Self::of_sql(&text_of(statement)?))
    }

    fn of_sql(sql: &str) -> Self {
        let first = sql.trim_start().split(|c| !is_in_name(c)).next().unwrap_or_default();
        let is = |keyword: &str| first.eq_ignore_ascii_case(keyword);
        if is("begin") || is("start") {
            Self::Begins
        } else if is("select") && !calls_a_function(sql) {
            Self::Reads
        } else {
            Self::MayWrite
        }
    }
}

fn calls_a_function(sql: &str) -> bool {
    sql.match_indices('(').any(|(at, _)| {
        let word = sql[..at].trim_end().rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        !word.is_empty() && !HARMLESS.iter().any(|known| word.eq_ignore_ascii_case(known))
    })
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$' | '"' | '.')
}

#[cfg(test)]
mod tests {
    use super::Effect;

    #[test]
    fn only_a_select_without_calls_is_a_read() {
        let read = r#"SELECT COUNT(*) FROM "t" WHERE (("t"."a" = ANY($1)) AND ("t"."b" = $2))"#;
        assert_eq!(Effect::of_sql(read), Effect::Reads);
        for write in [
            "select archive()",
            "select * from archive (1)",
            r#"select "Archive"(1)"#,
            "select mine.count(1)",
            "with gone as (delete from t) select 1",
            "/* select */ delete from t",
            "",
        ] {
            assert_eq!(Effect::of_sql(write), Effect::MayWrite, "{write}");
        }
        assert_eq!(Effect::of_sql("\n Begin;"), Effect::Begins);
    }
}
