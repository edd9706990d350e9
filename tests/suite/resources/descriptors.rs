//! What the derive says of a model, at run time and inside the built binary.

use protobase::__private::{Kind, scan};
use protobase::prelude::*;
use protobase_tests::orders::{Order, Status};

diesel::table! {
    #[sql_name = "Line items.v2"]
    sales.lines (order_id, position) {
        position -> Int2,
        order_id -> Int8,
        shop -> Text,
        #[sql_name = "type"]
        type_ -> Text,
        tags -> Array<Text>,
        due -> Timestamptz,
        state -> Text,
        weight -> Float8,
        extra -> Jsonb,
        pin -> Text,
    }
}

#[derive(Resource)]
#[resource(capture = "rows", replica)]
#[allow(dead_code)]
struct Line {
    position: i16,
    order_id: i64,
    #[resource(tenant, was = "store", was = "outlet")]
    shop: String,
    #[diesel(column_name = type_)]
    #[resource(default = "a \"b\"")]
    r#type: String,
    #[resource(default = [])]
    tags: Vec<String>,
    #[resource(default = "2030-01-31T12:00:00+02:00")]
    due: jiff::Timestamp,
    #[resource(default = "open")]
    state: Status,
    #[resource(default = -1.5)]
    weight: f64,
    #[resource(default = "{}")]
    extra: serde_json::Value,
    #[resource(sensitive)]
    pin: String,
}

#[derive(Resource)]
#[diesel(table_name = self::lines)]
#[resource(name = "lines", table = "sales.\"Line items.v2\"")]
#[allow(dead_code)]
struct NamedLine {
    order_id: i64,
    position: i16,
}

#[test]
fn describes_the_order() {
    let order = Order::descriptor();
    assert_eq!(
        (&*order.name, &*order.model, &*order.table, &order.schema),
        ("orders", "Order", "orders", &None)
    );
    assert_eq!(
        (&order.key[..], order.soft_delete.as_deref(), order.history),
        (&["id".to_owned()][..], Some("deleted_at"), true)
    );
    assert_eq!(
        order.events.join(" "),
        "created updated deleted undeleted large statusChanged refundAccountChanged reopened rush"
    );
    let fields: Vec<_> = order
        .fields
        .iter()
        .map(|field| (&*field.name, field.kind, field.nullable, field.sensitive))
        .collect();
    assert_eq!(
        fields,
        [
            ("id", Kind::Integer, false, false),
            ("number", Kind::Text, false, false),
            ("status", Kind::Text, false, false),
            ("total", Kind::Decimal, false, false),
            ("notes", Kind::Text, true, false),
            ("iban", Kind::Other, false, true),
            ("deleted_at", Kind::Timestamp, true, false),
        ]
    );
}

#[test]
fn follows_the_schema_key_and_sql_names_of_the_table() {
    let line = Line::descriptor();
    assert_eq!(
        (line.schema.as_deref(), &*line.table, &*line.name),
        (Some("sales"), "Line items.v2", "Line_items_v2")
    );
    assert_eq!(line.key, ["order_id", "position"]);
    assert_eq!(Line::encode_key(&(i64::MAX, 2_i16)), ["9223372036854775807", "2"]);
    assert_eq!(line.field_of("type").unwrap().name, "type");
    assert_eq!(line.field_of("shop").unwrap().was, ["store", "outlet"]);
    assert_eq!(
        (line.tenant.as_deref(), line.row_triggers, line.replica),
        (Some("shop"), true, true)
    );
    assert!(!line.needs_triggers());
}

#[test]
fn defaults_are_image_values_that_decode() {
    let defaults: Vec<&str> =
        Line::descriptor().visible().filter_map(|field| field.default.as_deref()).collect();
    assert_eq!(
        defaults,
        [r#""a \"b\"""#, "[]", r#""2030-01-31T10:00:00+00:00""#, r#""open""#, "-1.5", r#""{}""#]
    );
    let values = [&["1", "2", r#""shop""#], &defaults[..]].concat();
    assert_eq!(Line::encode(&Line::decode(&values).unwrap()), values);
}

#[test]
fn a_value_that_does_not_fit_names_its_field() {
    let error = |position: usize, value| {
        let mut values = ["7", r#""A-7""#, r#""open""#, "1.50", "null", "null"];
        values[position] = value;
        Order::decode(&values).unwrap_err().to_string()
    };
    assert!(error(1, "null").starts_with("field `number` cannot be read: it is null"));
    assert!(
        error(2, r#""lost""#)
            .starts_with("field `status` cannot be read: `Status` has no variant for \"lost\"")
    );
    assert!(
        error(3, r#""NaN""#).starts_with("field `total` cannot be read: it is not a finite number")
    );
    assert!(
        error(5, r#""infinity""#)
            .starts_with("field `deleted_at` cannot be read: it is outside the range")
    );
}

#[test]
fn the_binary_holds_every_resource_once() {
    let found = scan(&std::fs::read(std::env::current_exe().unwrap()).unwrap());
    let only = |module: &str, model: &str| {
        let matching: Vec<_> = found
            .iter()
            .filter(|it| it.module_path == module && it.descriptor.model == model)
            .collect();
        assert_eq!(matching.len(), 1, "{model}");
        matching[0]
    };
    assert_eq!(&only("protobase_tests::orders", "Order").descriptor, Order::descriptor());

    let line = only(module_path!(), "Line");
    assert_eq!((&*line.file, &*line.table_path, line.table_is_explicit), (file!(), "lines", false));
    assert_eq!(&line.on_table(Some("sales"), "Line items.v2"), Line::descriptor());

    let named = only(module_path!(), "NamedLine");
    assert_eq!((&*named.table_path, named.table_is_explicit), ("self::lines", true));
    assert_eq!(&named.descriptor, NamedLine::descriptor());
}
