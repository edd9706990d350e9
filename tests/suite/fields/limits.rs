//! Values that PostgreSQL holds and a Rust type does not.

use std::ops::Bound;

use protobase::Field;
use serde_json::json;

#[track_caller]
fn refuses<T: Field>(image: &str, reason: &str) {
    let error = T::decode(image).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn what_a_type_cannot_hold_is_an_error_and_never_another_value() {
    refuses::<i16>("32768", "too large");
    refuses::<bigdecimal::BigDecimal>(r#""Infinity""#, "not a finite number");
    refuses::<chrono::NaiveDate>(r#""262143-01-01""#, "outside the range");
    refuses::<chrono::NaiveTime>(r#""24:00:00""#, "outside the range");
    refuses::<chrono::TimeDelta>(r#""infinity""#, "not a finite interval");
    refuses::<jiff::Timestamp>(r#""10000-01-01T00:00:00+00:00""#, "outside the range");
    refuses::<jiff::civil::Date>(r#""-infinity""#, "outside the range");
    refuses::<time::OffsetDateTime>(r#""infinity""#, "outside the range");
    refuses::<std::time::SystemTime>(r#""infinity""#, "outside the range");
    refuses::<Vec<String>>(r#"[["a"],["b"]]"#, "more than one dimension");
    refuses::<Vec<String>>(r#"["a",null]"#, "it is null");
    refuses::<(Bound<i32>, Bound<i32>)>(r#""empty""#, "empty range");
    refuses::<serde_json::Value>(
        &format!("\"{}{}\"", "[".repeat(5000), "]".repeat(5000)),
        "recursion limit",
    );
}

#[test]
fn a_json_number_beyond_a_float_keeps_its_digits() {
    let read = serde_json::Value::from_text(r#"{"a": [1e999999, 2], "b": "c"}"#).unwrap();
    assert_eq!(read, json!({"a": ["1e999999", 2], "b": "c"}));
}

#[test]
fn a_value_from_before_its_column_was_widened_still_reads() {
    assert_eq!(String::decode("42").unwrap(), "42");
    assert_eq!(i64::decode(r#""42""#).unwrap(), 42);
    assert_eq!(
        jiff::Timestamp::decode(r#""2030-01-31""#).unwrap().to_string(),
        "2030-01-31T00:00:00Z"
    );
}
