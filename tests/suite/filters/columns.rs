//! The columns of `items`, for the test that fills them and the build script that writes filters.

/// What `now()` stands for.
pub const NOW: &str = "2030-01-31T12:00:00Z";

pub struct Column {
    pub name: &'static str,
    pub sql_type: &'static str,
    /// Few and close together, so that comparisons meet their edges.
    pub values: &'static [&'static str],
}

const fn column(
    name: &'static str,
    sql_type: &'static str,
    values: &'static [&'static str],
) -> Column {
    Column { name, sql_type, values }
}

const WORDS: &[&str] = &["", "a", "A", "ab", "aba", "abba", "b", "a*b", "a%b", "it's", "é", "z\\"];

pub const REQUIRED: [&str; 2] = ["big", "code"];

pub const COLUMNS: [Column; 17] = [
    column("count", "int4", &["-2147483648", "-1", "0", "1", "10", "2147483647"]),
    column(
        "big",
        "int8",
        &["-9223372036854775808", "0", "1", "10", "9007199254740992", "9007199254740993"],
    ),
    column(
        "price",
        "numeric",
        &[
            "-10",
            "-9.5",
            "0.00",
            "0.1",
            "1.0",
            "1e1",
            "9.99",
            "9007199254740992.000000000000000000000000000001",
        ],
    ),
    column("ratio", "float8", &["-0", "0.1", "1", "10", "1e300", "-2.5e-7", "NaN", "Infinity"]),
    column("name", "text collate \"C\"", WORDS),
    column("code", "text collate \"C\"", WORDS),
    column("active", "bool", &["true", "false"]),
    column("size", "text", &["small", "extra_large"]),
    column("level", "int4", &["1", "5"]),
    column("day", "date", &["1969-12-31", "2030-01-24", "2030-01-31", "2030-02-01"]),
    column(
        "seen",
        "timestamptz",
        &[
            "2030-01-24T12:00:00Z",
            "2030-01-31",
            "2030-01-31T14:00:00+02:00",
            "2030-01-31T12:00:00.000001Z",
            "2030-02-01T00:00:00Z",
        ],
    ),
    column("opens", "time", &["00:00", "09:30:00", "09:30:00.5", "23:59:59"]),
    column("takes", "interval", &["0s", "1.5s", "90m", "1h30m", "24h", "1d", "30d", "1 month"]),
    column(
        "token",
        "uuid",
        &[
            "67e55044-10b1-426f-9247-bb680e5fe0c8",
            "A7E55044-10B1-426F-9247-BB680E5FE0C8",
            "00000000-0000-0000-0000-000000000000",
        ],
    ),
    column("host", "inet", &["10.0.0.1", "10.0.0.1/32", "10.0.0.1/8", "2001:DB8:0::1"]),
    column("tags", "text[]", &["{}", "{a}", "{ab,b}", "{NULL,A,a*b}"]),
    column(
        "meta",
        "jsonb",
        &[
            "{}",
            "null",
            r#"{"a": 1}"#,
            r#"{"a": 2.5, "b": null}"#,
            r#"{"a": "1"}"#,
            r#"{"a": {"b": "ab"}}"#,
            r#"["a", "b"]"#,
        ],
    ),
];
