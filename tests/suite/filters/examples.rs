//! What has no equivalent in SQL, and spellings that the generator leaves out.

use protobase::{Filter, Resource, filter};

use super::Item;

/// Whether an item with only these image values meets the filter.
fn meets(filter: Filter<Item>, values: &[(&str, &str)]) -> bool {
    let values = [values, &[("id", "1"), ("big", "1"), ("code", r#""c""#)]].concat();
    let value = |name: &str| {
        values.iter().find(|(field, _)| *field == name).map_or("null", |(_, value)| value)
    };
    let values: Vec<_> = Item::descriptor().visible().map(|field| value(&field.name)).collect();
    filter.matches(&Item::decode(&values).unwrap(), jiff::Timestamp::UNIX_EPOCH)
}

#[test]
fn a_comparison_with_null_is_false_but_for_not_equal() {
    assert!(!meets(
        filter!(Item, "count = 1 OR count < 1 OR count >= 1 OR count = count OR active"),
        &[]
    ));
    assert!(meets(
        filter!(Item, "count != 1 AND NOT count > 1 AND name != '*' AND in(count, 1, null)"),
        &[]
    ));
}

#[test]
fn a_literal_is_rounded_as_its_field_was() {
    assert!(meets(filter!(Item, "weight = 0.1"), &[("weight", "0.1")]));
}

#[test]
fn dates_and_times_need_no_quotes() {
    let item = [("seen", r#""2030-01-31T12:00:00+00:00""#), ("opens", r#""09:30:00""#)];
    assert!(meets(
        filter!(Item, "seen > 2030-01-31 AND seen = 2030-01-31T13:00:00+01:00 AND opens = 09:30"),
        &item
    ));
}

#[test]
fn a_filter_can_span_lines_and_keywords_take_any_case() {
    let filter = filter!(
        Item,
        "count>=1_000
         And not isnull(count)
         -active"
    );
    assert!(meets(filter, &[("count", "1000")]));
    assert!(!meets(filter, &[("count", "1000"), ("active", "true")]));
}

#[test]
fn a_star_is_a_wildcard_only_in_an_equality() {
    let item = [("name", r#""ab""#)];
    assert!(meets(filter!(Item, "name = 'a*'"), &item));
    assert!(!meets(filter!(Item, r"name = 'a\*' OR in(name, 'a*') OR name <= 'a*'"), &item));
}

#[test]
fn a_regex_keeps_its_backslashes() {
    assert!(meets(filter!(Item, r"regex(name, '^\d+\'\\$')"), &[("name", r#""12'\\""#)]));
}

#[test]
fn has_looks_into_each_object_of_an_array() {
    let document = r#"{"items": [{"sku": "A", "n": 2}, 7, {"sku": "B", "parts": [{"tags": ["x"]}], "gift": null}]}"#;
    let document = serde_json::to_string(document).unwrap();
    let item = [("meta", &*document)];
    assert!(meets(
        filter!(Item, "meta.items.sku:'A' AND meta.items.sku:'B' AND meta.items.n:2"),
        &item
    ));
    assert!(meets(filter!(Item, "meta.items.parts.tags:'x' AND meta.items.parts:*"), &item));
    assert!(!meets(
        filter!(Item, "meta.items.sku:'C' OR meta.items.gift:* OR meta.items.sku:7"),
        &item
    ));
    // Only `:` goes through an array.
    assert!(!meets(filter!(Item, "meta.items.sku = 'A'"), &item));
    assert!(meets(filter!(Item, "meta.sku:'A'"), &[("meta", r#""[{\"sku\": \"A\"}]""#)]));
}

diesel::table! {
    carts (id) {
        id -> Int4,
        items -> Nullable<Array<Jsonb>>,
    }
}

#[derive(Resource)]
#[allow(dead_code)]
struct Cart {
    id: i32,
    items: Option<Vec<serde_json::Value>>,
}

#[test]
fn has_looks_into_each_document_of_an_array_column() {
    let meets = |filter: Filter<Cart>, items| {
        filter.matches(&Cart::decode(&["1", items]).unwrap(), jiff::Timestamp::UNIX_EPOCH)
    };
    let items = r#"["{\"sku\": \"A\"}", "{\"sku\": \"B\"}"]"#;
    assert!(meets(filter!(Cart, "items.sku:'B' AND items.sku:* AND items:*"), items));
    assert!(!meets(filter!(Cart, "items.sku:'C' OR items.gift:*"), items));
    assert!(!meets(filter!(Cart, "items.sku:'A' OR items.sku:*"), "null"));
}
