//! Generated code under strict lints, among names that shadow the prelude's and ours.

#![forbid(unsafe_code)]
#![deny(
    clippy::pedantic,
    missing_docs,
    unused,
    private_interfaces,
    private_bounds,
    non_local_definitions
)]

use protobase::Resource as _;

#[allow(clippy::all, clippy::pedantic, unused)]
mod schema {
    diesel::table! {
        notes (id) {
            id -> Int8,
            record -> Text,
            value -> Int8,
            now -> Date,
            mood -> Int4,
            r#match -> Nullable<Text>,
            secret -> Text,
        }
    }
}

/// Shadows whatever generated code might rely on.
pub mod hostile {
    #[allow(unused, clippy::wildcard_imports)]
    use {super::schema::notes::dsl::*, shadows::*};

    #[allow(unused, non_camel_case_types)]
    mod shadows {
        macro_rules! shadow {
            ($($name:ident)*) => { $(pub struct $name;)* };
        }
        shadow!(Result Option Ok Err Some None Vec String Box Clone Debug Default Send Sync ToString);
        shadow!(Resource Field Change EventType Filter Operation Value Member Test Path Record Key Column Table);
        shadow!(bool str usize u8 images text field member key);
        pub mod core {}
        pub mod std {}
        pub mod protobase {}
    }

    /// Less visible than the model that holds it.
    #[derive(
        ::core::fmt::Debug, ::core::clone::Clone, ::core::cmp::PartialEq, ::protobase::Field,
    )]
    struct Private(i64);

    /// Less visible than its public field.
    #[derive(
        ::core::fmt::Debug, ::core::clone::Clone, ::core::cmp::PartialEq, ::protobase::Field,
    )]
    #[field(integer)]
    pub(crate) enum Mood {
        /// Low.
        Low = -1,
        /// High.
        High = 5,
    }

    /// A note.
    #[derive(::protobase::Resource)]
    #[diesel(table_name = super::schema::notes)]
    #[resource(derive(::core::cmp::PartialEq))]
    #[events(
        crud,
        becomes("members", "value > 1000000 AND NOT (regex(record, 'a+') OR now < now() - 1d)"),
        updated("events", changed(r#match, secret), when = "mood = 'high' AND match:*", match = |change| change.sequence > 0),
    )]
    #[allow(dead_code)]
    pub struct Note {
        id: Private,
        pub(crate) record: ::std::string::String,
        value: Private,
        #[resource(default = "2030-01-31")]
        now: ::jiff::civil::Date,
        /// Its mood.
        pub mood: Mood,
        r#match: ::core::option::Option<::std::string::String>,
        #[resource(sensitive)]
        secret: Private,
    }

    /// The notes with a high value.
    pub const HIGH: ::protobase::Filter<Note> =
        ::protobase::filter!(Note, "value >= 5 AND mood > -1");
}

#[test]
fn works_whatever_the_names_around_it() {
    let values = ["1", r#""r""#, "5", r#""2030-01-31""#, "5", "null"];
    let note = hostile::Note::decode(&values).unwrap();
    assert_eq!(note, note.clone());
    assert_eq!(hostile::Note::encode(&note), values);
    assert!(hostile::HIGH.matches(&note, jiff::Timestamp::UNIX_EPOCH));
    assert_eq!(hostile::Note::EVENTS.name(), "events");
}
