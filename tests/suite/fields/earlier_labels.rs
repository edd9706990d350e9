//! `#[field(was = "…")]` on an enum's variant.

use std::collections::BTreeMap;

use protobase::__private::scan;
use protobase::Field;
use protobase::prelude::*;

diesel::table! {
    tickets (id) {
        id -> Int4,
        stage -> Text,
        next -> Nullable<Text>,
        past -> Array<Nullable<Text>>,
        wrapped -> Text,
        title -> Text,
    }
}

#[derive(Debug, Clone, PartialEq, Field)]
#[field(rename_all = "snake_case")]
enum Stage {
    #[field(was = "draft", was = "")]
    Pending,
    #[field(rename = "closed")]
    #[field(was = "done")]
    Done,
}

#[derive(Debug, Clone, PartialEq, Field)]
struct Wrapped(Stage);

#[derive(Resource)]
#[allow(dead_code)]
struct Ticket {
    id: i32,
    #[resource(was = "phase")]
    stage: Stage,
    next: Option<Stage>,
    past: Vec<Option<Stage>>,
    wrapped: Wrapped,
    title: String,
}

#[test]
fn an_earlier_label_reads_as_its_variant_and_is_written_as_todays() {
    let stored =
        ["1", r#""draft""#, r#""done""#, r#"["",null,"closed"]"#, r#""done""#, r#""draft""#];
    let ticket = Ticket::decode(&stored).unwrap();
    assert_eq!(
        Ticket::encode(&ticket),
        [
            "1",
            r#""pending""#,
            r#""closed""#,
            r#"["pending",null,"closed"]"#,
            r#""closed""#,
            r#""draft""#
        ]
    );
    let error = Stage::from_text("lost").unwrap_err().to_string();
    assert!(error.contains("#[field(was = …)]"), "{error}");
}

#[test]
fn the_descriptor_has_the_earlier_labels_wherever_the_enum_is() {
    let labels = [("draft", "pending"), ("", "pending"), ("done", "closed")];
    let labels =
        BTreeMap::from(labels.map(|(earlier, today)| (earlier.to_owned(), today.to_owned())));
    let descriptor = Ticket::descriptor();
    for column in ["stage", "next", "past", "wrapped"] {
        assert_eq!(descriptor.field_of(column).unwrap().earlier_labels, labels, "{column}");
    }
    assert_eq!(descriptor.field_of("stage").unwrap().was, ["phase"]);

    let built = scan(&std::fs::read(std::env::current_exe().unwrap()).unwrap());
    let built = built.iter().find(|resource| resource.module_path == module_path!()).unwrap();
    assert_eq!(&built.descriptor, descriptor);
}

#[test]
fn a_field_without_earlier_labels_stores_nothing_about_them() {
    let stored = |column| serde_json::to_value(Ticket::descriptor().field_of(column)).unwrap();
    assert_eq!(stored("stage")["earlier_labels"]["draft"], "pending");
    assert_eq!(stored("title").get("earlier_labels"), None);
}
